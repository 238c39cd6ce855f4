// Gives each distinct tuple of integers, or each distinct text, the next number from 0.
// If memory runs out, nothing changes. The latest numbers can be taken back, which undoes a refused update.
#pragma once

#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "bits.h"
#include "buffer.h"
#include "histogram/bucket_index.h"

namespace streameval {

constexpr uint32_t NO_NUMBER = ~uint32_t{0};

// Tuples that all have the same width, which may be 0.
class Tuples {
 public:
  using Item = const int64_t*;

  explicit Tuples(size_t width = 0) : width_(width) {}
  size_t width() const { return width_; }
  Item operator[](size_t number) const { return values_.data() + number * width_; }

  uint64_t hash(Item item) const {
    uint64_t hash = width_ ? static_cast<uint64_t>(item[0]) : 0;
    for (size_t i = 1; i < width_; ++i) hash = mixed(hash) + static_cast<uint64_t>(item[i]);
    return hash;
  }
  bool holds_at(size_t number, Item item) const {
    for (size_t i = 0; i < width_; ++i) {
      if (values_[number * width_ + i] != item[i]) return false;
    }
    return true;
  }
  static constexpr int PARTS = 1;
  void prefetch_part(size_t number, int) const { prefetch((*this)[number]); }
  void reserve(size_t more) { reserve_more(values_, more * width_); }
  void append(Item item) {
    reserve(1);
    for (size_t i = 0; i < width_; ++i) values_.push_back(item[i]);
  }
  void truncate(size_t count) { values_.resize(count * width_); }

 private:
  size_t width_;
  LargeVector<int64_t> values_;
};

// A text with its hash, which is worked out once however many tables it passes through.
struct Text {
  std::string_view bytes;
  uint64_t hash;

  static Text of(std::string_view bytes) { return {bytes, std::hash<std::string_view>()(bytes)}; }
};

class Texts {
 public:
  using Item = Text;

  Item operator[](size_t number) const {
    const size_t start = entries_[number].end;
    return {{bytes_.data() + start, entries_[number + 1].end - start}, entries_[number + 1].hash};
  }

  uint64_t hash(Item item) const { return item.hash; }
  bool holds_at(size_t number, Item item) const {
    return entries_[number + 1].hash == item.hash && (*this)[number].bytes == item.bytes;
  }
  // Asks for the memory of an item, in as many steps as it has parts.
  static constexpr int PARTS = 2;
  void prefetch_part(size_t number, int part) const {
    part == 0 ? prefetch(&entries_[number]) : prefetch(bytes_.data() + entries_[number].end);
  }
  void append(Item item) {
    reserve_more(entries_, 1);
    bytes_.insert(bytes_.end(), item.bytes.begin(), item.bytes.end());
    entries_.push_back({bytes_.size(), item.hash});
  }
  void truncate(size_t count) {
    entries_.resize(count + 1);
    bytes_.resize(entries_.back().end);
  }

 private:
  struct Entry {
    size_t end;
    uint64_t hash;
  };

  LargeVector<char> bytes_;
  // The first is for no text, and ends where the first text starts.
  LargeVector<Entry> entries_{Entry{0, 0}};
};

// A hash table with linear probing, at most half full.
template <class Items>
class Numbering {
 public:
  using Item = typename Items::Item;

  explicit Numbering(Items items = Items()) : items_(std::move(items)) {}
  size_t size() const { return size_; }
  const Items& items() const { return items_; }
  Item operator[](size_t number) const { return items_[number]; }

  uint32_t find(Item item) const { return slots_.empty() ? NO_NUMBER : slots_[slot_of(item)]; }

  uint32_t number(Item item) {
    const uint32_t known = find(item);
    return known != NO_NUMBER ? known : number_new(item);
  }

  // Numbers item(0) to item(n - 1). Asking for all their memory first lets the cache misses overlap.
  template <class ItemAt>
  void number_all(size_t n, ItemAt item, uint32_t* numbers) {
    if (size_ > CACHED_ITEMS) {
      for (size_t i = 0; i < n; ++i) prefetch(&slots_[home(item(i))]);
      for (size_t i = 0; i < n; ++i) numbers[i] = slots_[home(item(i))];
      for (int part = 0; part < Items::PARTS; ++part) {
        for (size_t i = 0; i < n; ++i) items_.prefetch_part(numbers[i] == NO_NUMBER ? 0 : numbers[i], part);
      }
    }
    for (size_t i = 0; i < n; ++i) numbers[i] = number(item(i));
  }

  // After this, numbering that many new tuples cannot throw.
  void reserve(size_t more) {
    grow_for(more);
    items_.reserve(more);
  }

  // For items that will never be searched for: the next number, and no place in the hash table.
  void reserve_listed(size_t more) { items_.reserve(more); }
  uint32_t list(Item item) {
    items_.append(item);
    return static_cast<uint32_t>(size_++);
  }

  // Emptying slots in the reverse order of filling them leaves every other item where a search finds it.
  void truncate(size_t count) noexcept {
    for (; size_ > count; --size_) slots_[slot_of(items_[size_ - 1])] = NO_NUMBER;
    items_.truncate(count);
  }

 private:
  static constexpr size_t CACHED_ITEMS = 1 << 13;

  // The golden ratio spreads a run of consecutive integers evenly, with hardly a collision.
  size_t home(Item item) const { return static_cast<size_t>(items_.hash(item) * GOLDEN_RATIO >> shift_); }

  size_t slot_of(Item item) const {
    size_t slot = home(item);
    while (slots_[slot] != NO_NUMBER && !items_.holds_at(slots_[slot], item)) slot = (slot + 1) & (slots_.size() - 1);
    return slot;
  }

  uint32_t number_new(Item item) {
    grow_for(1);
    const uint32_t number = list(item);
    return slots_[slot_of_new(item)] = number;
  }

  size_t slot_of_new(Item item) const {
    size_t slot = home(item);
    while (slots_[slot] != NO_NUMBER) slot = (slot + 1) & (slots_.size() - 1);
    return slot;
  }

  void grow_for(size_t more) {
    if (2 * (size_ + more) <= slots_.size()) return;
    if (size_ + more >= NO_NUMBER) throw std::bad_alloc();
    int bits = 2;
    while (size_t{1} << bits < 2 * (size_ + more)) ++bits;
    slots_ = LargeVector<uint32_t>(size_t{1} << bits, NO_NUMBER);
    shift_ = 64 - bits;
    for (uint32_t number = 0; number < size_; ++number) {
      if (size_ > CACHED_ITEMS && number + AHEAD < size_) prefetch(&slots_[home(items_[number + AHEAD])]);
      slots_[slot_of_new(items_[number])] = number;
    }
  }

  Items items_;
  LargeVector<uint32_t> slots_;
  size_t size_ = 0;
  int shift_ = 0;
};

}  // namespace streameval
