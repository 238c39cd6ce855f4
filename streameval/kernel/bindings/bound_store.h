// A store as Python has it. Callers hold the accumulator's lock, unless they only read a settled store, or call `offer`
// or `sort_chunk`.
#pragma once

#include "bindings/chunk.h"
#include "store/store.h"

namespace streameval {

using Integers = Vector<int64_t>;

// What `offer` must know to take rows that Python has not looked at.
struct Expected {
  BinaryLabels labels;
  // A multiclass kind's classes that are consecutive integers, from this one on.
  int64_t first_class;
  Integers class_ids;
  // The names under which one row's keys are given.
  nb::tuple key_names;
  size_t max_keys;
  // The accumulator's lock, and its method `locked`.
  nb::object lock;
  nb::object is_locked;
};

// Python keeps its own facts about the rows in `header`. It changes in the same call as the rows do, and an
// interrupt comes only between calls, so the two always agree.
struct BoundStore {
  Store store;
  nb::object header;
  // Only the store that an accumulator is using has this.
  std::optional<Expected> expected;
};

// False, changing nothing, if there would be too many keys.
bool merge_parts(BoundStore& self, const std::vector<Store::Part>& parts, const Limits& limits, nb::object header);
// Adds the methods that take rows.
void bind_rows(nb::module_& module, nb::class_<BoundStore>& store);

}  // namespace streameval
