// Sorts by an integer key, in linear time.
#pragma once

#include <cstddef>
#include <cstdint>

namespace streameval {

// A key, and the place of the thing that has it.
struct Keyed {
  uint64_t key;
  size_t place;
};

// Writes the items to `sorted` in order of their keys, and equal keys in the order given. Scrambles `items`.
void sort_keyed(Keyed* items, Keyed* sorted, size_t n);

}  // namespace streameval
