// Growable memory for plain values. Unlike a vector, it writes nothing to the room that it reserves, and a large
// one grows without being copied, so room that is never used costs nothing.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <new>
#include <utility>
#include <vector>

#ifdef __linux__
#include <sys/mman.h>
#endif
#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace streameval {

// Faulting in small pages takes longer than filling them, and reading them in no order misses the TLB. NumPy asks for
// huge pages from this size on.
inline void prefer_huge_pages([[maybe_unused]] void* data, [[maybe_unused]] size_t bytes) noexcept {
#ifdef MADV_HUGEPAGE
  constexpr uintptr_t PAGE = 4096, LARGE = 4 << 20;
  const uintptr_t start = reinterpret_cast<uintptr_t>(data);
  if (bytes >= LARGE) madvise(reinterpret_cast<void*>(start / PAGE * PAGE), bytes + start % PAGE, MADV_HUGEPAGE);
#endif
}

// glibc keeps a heap for each thread. What one thread frees in another's heap is of no use to it, so memory that
// threads take turns to replace would soon be there once for each of them.
// Replacing this many bytes takes far longer than looking through the heaps for free pages.
constexpr size_t WORTH_RELEASING = 16 << 20;
inline void release_free_memory() noexcept {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

template <class Value>
struct HugePageAllocator {
  using value_type = Value;

  HugePageAllocator() = default;
  template <class Other>
  HugePageAllocator(const HugePageAllocator<Other>&) {}

  Value* allocate(size_t n) {
    Value* values = std::allocator<Value>().allocate(n);
    prefer_huge_pages(values, n * sizeof(Value));
    return values;
  }
  void deallocate(Value* values, size_t n) noexcept { std::allocator<Value>().deallocate(values, n); }
  bool operator==(const HugePageAllocator&) const { return true; }
  bool operator!=(const HugePageAllocator&) const { return false; }
};

// For a value of each cell or key, of which there may be millions.
template <class Value>
using LargeVector = std::vector<Value, HugePageAllocator<Value>>;

template <class Value>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(size_t capacity) { reserve(capacity); }
  Buffer(Buffer&& other) noexcept { *this = std::move(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(capacity_, other.capacity_);
    return *this;
  }
  ~Buffer() { std::free(data_); }

  Value* data() { return data_; }
  const Value* data() const { return data_; }
  Value& operator[](size_t i) { return data_[i]; }
  const Value& operator[](size_t i) const { return data_[i]; }

  // Keeps the values. Throws bad_alloc, changing nothing, if there is no memory.
  void reserve(size_t capacity) {
    if (capacity > capacity_ && !resize(std::max(capacity, capacity_ + capacity_ / 2))) throw std::bad_alloc();
  }

  // Gives back the room past `capacity` values.
  void shrink(size_t capacity) noexcept {
    if (capacity < capacity_) resize(std::max<size_t>(capacity, 1));
  }

 private:
  bool resize(size_t capacity) noexcept {
    void* moved = capacity <= PTRDIFF_MAX / sizeof(Value) ? std::realloc(data_, capacity * sizeof(Value)) : nullptr;
    if (!moved) return false;
    data_ = static_cast<Value*>(moved);
    capacity_ = capacity;
    prefer_huge_pages(data_, capacity * sizeof(Value));
    return true;
  }

  Value* data_ = nullptr;
  size_t capacity_ = 0;
};

// Makes room in a vector for `more` values, so that appending them cannot throw.
template <class Vector>
void reserve_more(Vector& values, size_t more) {
  if (values.size() + more > values.capacity()) values.reserve(std::max(values.size() + more, 2 * values.size()));
}

}  // namespace streameval
