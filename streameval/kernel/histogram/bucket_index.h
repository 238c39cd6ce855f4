// Finds a key's bucket without a search. It may fail to; the row then starts a bucket that is combined later.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace streameval {

constexpr uint64_t GOLDEN_RATIO = 0x9E3779B97F4A7C15;

// Every bit of x reaches the upper bits of the result.
inline uint64_t mixed(uint64_t x) { return (x ^ (x >> 32)) * 0xD6E8FEB86659FD93; }

class BucketIndex {
 public:
  static constexpr uint32_t NONE = ~uint32_t{0};
  static constexpr int PROBES = 4;

  // A key's hash is one-to-one. Its low bits pick the key's home slot, which holds the other bits and
  // the bucket's position plus one. So one load both finds the bucket and proves that it is the right one.
  struct Homes {
    uint64_t* slots;
    uint64_t multiplier, mask;
    int rotation;

    uint64_t hash(uint64_t key) const {
      key *= multiplier;
      return key << rotation | key >> (-rotation & 63);
    }
    uint64_t& slot(uint64_t key) const { return slots[hash(key) & mask]; }
    uint32_t find(uint64_t key) const {
      const uint64_t position = (slot(key) ^ (hash(key) & ~mask)) - 1;
      return position < mask ? static_cast<uint32_t>(position) : NONE;
    }
    // The bucket of whichever key has this key's slot.
    uint32_t holder(uint64_t key) const { return static_cast<uint32_t>(slot(key) & mask) - 1; }
    void put(uint64_t key, uint32_t position) const { slot(key) = (hash(key) & ~mask) | (position + 1); }
  };

  // A copy starts without an index, since most copies are only read.
  BucketIndex() = default;
  BucketIndex(const BucketIndex&) {}
  BucketIndex(BucketIndex&&) = default;
  BucketIndex& operator=(const BucketIndex&) {
    clear();
    return *this;
  }

  bool is_built() const { return !slots_.empty(); }
  void clear() { slots_.clear(); }
  void release() {
    slots_ = std::vector<uint64_t>();
    detours_ = std::vector<uint32_t>();
  }

  // The multiplier is odd. With 1, a key's own low bits pick its slot; with any other, the product's upper bits do.
  void reset(int bits, uint64_t multiplier) {
    // The slots come last, so that an index for which memory ran out is not built.
    clear();
    bits_ = bits;
    multiplier_ = multiplier;
    detours_.assign(size_t{1} << (bits - 2), NONE);
    slots_.assign(size_t{1} << bits, 0);
  }

  Homes homes() { return {slots_.data(), multiplier_, slots_.size() - 1, multiplier_ == 1 ? 0 : bits_}; }

  // For a key whose home is taken, and for the pieces of a cut bucket. The caller checks what it finds.
  uint32_t& detour(uint64_t key, size_t piece, int probe) {
    return detours_[mixed(mixed(key) + (piece * PROBES + probe) * GOLDEN_RATIO) >> (66 - bits_)];
  }

 private:
  std::vector<uint64_t> slots_;
  std::vector<uint32_t> detours_;
  int bits_ = 0;
  uint64_t multiplier_ = 1;
};

}  // namespace streameval
