// How Python's rows reach a store.
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "bindings/bound_store.h"
#include "bindings/coded_classes.h"

namespace streameval {
namespace {

// Numbers or codes, then the texts' offsets and bytes.
using KeyArrays = std::tuple<std::optional<Integers>, std::optional<Integers>, std::optional<Vector<uint8_t>>>;

KeyColumn key_column(const KeyArrays& arrays, size_t rows) {
  const auto& [numbers, offsets, bytes] = arrays;
  KeyColumn column;
  if (numbers) column.numbers = numbers->data();
  if (offsets && bytes && offsets->size() > 0) {
    column.offsets = offsets->data();
    column.bytes = reinterpret_cast<const char*>(bytes->data());
    column.texts = offsets->size() - 1;
    const bool are_inside =
        column.offsets[0] >= 0 && static_cast<size_t>(column.offsets[column.texts]) <= bytes->size();
    require(are_inside && std::is_sorted(column.offsets, column.offsets + offsets->size()), "a text is out of place");
  }
  require((numbers ? numbers->size() : column.texts) == rows, "one key is needed for each row");
  return column;
}

// Calls `take` with the used rows, and without the GIL if they are many. False if they are not fit, or `take` says so.
template <class Take>
bool with_checked_rows(const Recipe& recipe, Chunk& chunk, const Places& places, Take take) {
  if (!chunk.fits()) return false;
  const Unlocked unlocked(places.size * recipe.width);
  const size_t used = places.fates ? rows_with(USED, places.fates, places.size) : places.size;
  return used == chunk.rows.size && chunk.check() && take(chunk.rows);
}

// Likewise for multiclass labels. A store of one cell may instead get them as the count of each pair.
template <class Take>
bool with_checked_classes(Store& store, const CodedClasses& predicted, const CodedClasses& actual, nb::handle weight,
                          const Places& places, Take take) {
  const Argument weights(weight);
  const Unlocked unlocked(places.size);
  const Counts counts = places.counts();
  const size_t n = counts.used;
  if (store.recipe().loop != Loop::PROBABILITIES || !predicted.has(n) || !actual.has(n)) return false;
  if (weight.is_none()) {
    if (add_by_counting(store, predicted, actual, counts)) return true;
  } else if (!weights.has_floats(n) || !loops().within(weights.column, n, MIN_WEIGHT, MAX_WEIGHT)) {
    return false;
  }
  Buffer<int64_t> first(n), second(n);
  if (!predicted.find_ids(n, first.data()) || !actual.find_ids(n, second.data())) return false;
  return take(Rows{Loop::LABELS, {first.data(), Type::INT64}, {second.data(), Type::INT64}, weights.column, n});
}

// The first, second and weight of the used rows, as a kind has prepared them.
using Prepared = std::tuple<nb::object, nb::object, nb::object>;

template <class Take>
void with_prepared_rows(Store& store, const Prepared& columns, const Places& places, Take take) {
  const auto& [first, second, weight] = columns;
  bool were_fit;
  if (nb::isinstance<nb::tuple>(first)) {
    using Coded = std::pair<nb::object, Integers>;
    const Coded predicted = nb::cast<Coded>(first), actual = nb::cast<Coded>(second);
    were_fit = with_checked_classes(store, {predicted.first, predicted.second}, {actual.first, actual.second}, weight,
                                    places, take);
  } else {
    Chunk chunk(store.recipe(), first, second, weight, nullptr);
    were_fit = with_checked_rows(store.recipe(), chunk, places, take);
  }
  if (!were_fit) throw InputChanged();
}

auto adding_to(Store& one_cell, const Places& places) {
  return [&](const Rows& rows) {
    one_cell.add(rows, places.counts());
    return true;
  };
}

Places places_of(size_t rows, const std::optional<Vector<uint8_t>>& fates) {
  require(!fates || fates->size() == rows, "the columns differ in length");
  return {rows, fates ? fates->data() : nullptr, nullptr, {}};
}

void add(BoundStore& self, const Prepared& columns, size_t rows, std::optional<Vector<uint8_t>> fates,
         nb::object header) {
  require(self.store.has_one_cell(), "only a store of one cell takes rows as they come");
  const Places places = places_of(rows, fates);
  with_prepared_rows(self.store, columns, places, adding_to(self.store, places));
  self.header = std::move(header);
}

// A chunk's rows, sorted by cell. Python can do nothing with them but commit them.
struct SortedChunk {
  std::unique_ptr<Store> store;
  std::vector<Store::Part> as_parts;
};

SortedChunk sort_chunk(BoundStore& self, const Prepared& columns, size_t rows, std::optional<Vector<uint8_t>> fates,
                       std::optional<Integers> panes, const std::vector<KeyArrays>& keys,
                       const std::optional<KeyArrays>& clusters, bool summarises) {
  Store& store = self.store;
  require(!store.has_one_cell(), "a store of one cell has nothing to sort by");
  require(!panes || panes->size() == rows, "the columns differ in length");
  require(panes.has_value() == store.directory.is_timed(), "panes and time go together");
  require(keys.empty() != store.is_keyed(), "key columns and keys go together");
  require(clusters.has_value() == store.directory.is_clustered(), "clusters and groups go together");
  Places places = places_of(rows, fates);
  if (panes) places.panes = panes->data();
  for (const KeyArrays& arrays : keys) places.keys.push_back(key_column(arrays, rows));
  if (clusters) places.clusters = key_column(*clusters, rows);
  SortedChunk sorted;
  with_prepared_rows(store, columns, places, [&](const Rows& used) {
    sorted.store = std::make_unique<Store>(store.of_chunk(used, places, summarises));
    sorted.as_parts.push_back({sorted.store.get(), sorted.store->live_cells()});
    return true;
  });
  return sorted;
}

// One row's key, if it is an integer, or a text that needs no normalising.
class OneKey {
 public:
  bool read(PyObject* value, KeyColumn& column) {
    if (PyLong_CheckExact(value)) {
      int overflow = 0;
      number_ = PyLong_AsLongLongAndOverflow(value, &overflow);
      column.numbers = &number_;
      return !overflow;
    }
    Py_ssize_t size = 0;
    column.bytes = PyUnicode_Check(value) ? PyUnicode_AsUTF8AndSize(value, &size) : nullptr;
    if (!column.bytes) PyErr_Clear();
    offsets_[1] = size;
    column.offsets = offsets_;
    column.texts = 1;
    return column.bytes && PyUnicode_GetLength(value) == size;
  }

 private:
  int64_t number_ = 0;
  int64_t offsets_[2] = {};
};

// Holds the accumulator's lock, or does as well: taking a Python lock costs more than a few rows do, and a call that
// keeps the GIL from start to end needs only to see that nobody holds it.
class Exclusive {
 public:
  Exclusive(const Expected& expected, bool keeps_gil) {
    if (keeps_gil && nb::steal(PyObject_CallNoArgs(expected.is_locked.ptr())).is(Py_False)) return;
    const nb::object lock = expected.lock;
    release_ = lock.attr("release");
    lock.attr("acquire")();
  }
  ~Exclusive() {
    if (release_.is_valid()) Py_XDECREF(PyObject_CallNoArgs(release_.ptr()));
  }

 private:
  nb::object release_;
};

// The start of a row's pane, its time, and the latest horizon that a row of that pane can bring.
using Moment = std::array<int64_t, 3>;

bool offer_one_placed(BoundStore& self, Chunk& chunk, nb::handle by, nb::handle moment) {
  Store& store = self.store;
  const nb::tuple& names = self.expected->key_names;
  const size_t columns = names.size();
  if (store.is_keyed() != (columns > 0) || columns > Store::MAX_KEYS_OF_A_ROW || store.directory.is_clustered())
    return false;
  if (columns > 0 && (!PyDict_CheckExact(by.ptr()) || static_cast<size_t>(PyDict_Size(by.ptr())) != columns))
    return false;
  require(moment.is_none() != store.directory.is_timed(), "panes and time go together");
  const auto [pane, time, latest_horizon] = moment.is_none() ? Moment{0, NEVER, NEVER} : nb::cast<Moment>(moment);
  // A row that is too old, or that would make a pane expire, is declined.
  if (pane < store.horizon || latest_horizon > store.horizon) return false;

  OneKey keys[Store::MAX_KEYS_OF_A_ROW];
  Places places{1, nullptr, nullptr, std::vector<KeyColumn>(columns)};
  for (size_t c = 0; c < columns; ++c) {
    PyObject* value = PyDict_GetItem(by.ptr(), names[c].ptr());
    if (!value || !keys[c].read(value, places.keys[c])) return false;
  }
  const Limits limits{std::max(store.newest, time), store.horizon, {}, self.expected->max_keys, store.budget};
  return with_checked_rows(store.recipe(), chunk, places,
                           [&, pane = pane](const Rows& row) { return store.add_row(row, pane, places.keys, limits); });
}

bool offer_classes(BoundStore& self, nb::handle first, nb::handle second, nb::handle weight) {
  const Expected& expected = *self.expected;
  const CodedClasses predicted(first, expected.class_ids, expected.first_class);
  const CodedClasses actual(second, expected.class_ids, expected.first_class);
  const size_t rows = predicted.rows();
  if (!self.store.has_one_cell() || rows == 0 || !predicted.has(rows) || !actual.has(rows)) return false;
  const Exclusive exclusive(expected, rows < Unlocked::MIN_ROWS);
  const Places places{rows, nullptr, nullptr, {}};
  return self.expected &&
         with_checked_classes(self.store, predicted, actual, weight, places, adding_to(self.store, places));
}

bool offer(BoundStore& self, nb::handle first, nb::handle second, nb::handle weight, nb::handle by, nb::handle moment) {
  if (!self.expected) return false;
  Store& store = self.store;
  if (store.recipe().loop == Loop::PROBABILITIES) return offer_classes(self, first, second, weight);
  Chunk chunk(store.recipe(), first, second, weight, &self.expected->labels);
  const size_t rows = chunk.rows.size;
  if (!chunk.fits() || (rows != 1 && !store.has_one_cell())) return false;
  // Looking up a key may run the user's code, which may let go of the GIL.
  const bool keeps_gil = !store.is_keyed() && rows * store.recipe().width < Unlocked::MIN_ROWS;
  const Exclusive exclusive(*self.expected, keeps_gil);
  // The store may have been replaced while this waited for the lock.
  if (!self.expected) return false;
  if (!store.has_one_cell()) return offer_one_placed(self, chunk, by, moment);
  const Places places{rows, nullptr, nullptr, {}};
  return with_checked_rows(store.recipe(), chunk, places, adding_to(store, places));
}

}  // namespace

void bind_rows(nb::module_& module, nb::class_<BoundStore>& store) {
  Argument::find_numpy();
  nb::enum_<Fate>(module, "Fate", nb::is_arithmetic())
      .value("USED", USED)
      .value("SKIPPED", SKIPPED)
      .value("UNSCORED", UNSCORED)
      .value("BLANK", BLANK)
      .value("MASKED", MASKED)
      .value("UNGRADED", UNGRADED)
      .value("REFUSED", REFUSED);
  nb::class_<SortedChunk>(module, "SortedChunk");
  const auto any = nb::arg().none();
  store
      .def("expect",
           [](BoundStore& self, std::pair<double, double> numbers, nb::tuple texts,
              std::pair<int64_t, Integers> classes, nb::tuple key_names, size_t max_keys, nb::object lock) {
             const BinaryLabels labels{{numbers.first, numbers.second}, {texts[0], texts[1]}};
             self.expected =
                 Expected{labels, classes.first, classes.second, key_names, max_keys, lock, lock.attr("locked")};
           })
      .def("expect_nothing", [](BoundStore& self) { self.expected.reset(); })
      .def("offer", offer, any, any, any, nb::arg("by") = nb::none(), nb::arg("moment") = nb::none())
      .def("add", add, nb::arg(), nb::arg(), any, any)
      .def("sort_chunk", sort_chunk, nb::arg(), nb::arg(), any, any, nb::arg(), any, nb::arg())
      .def(
          "commit",
          [](BoundStore& self, const SortedChunk& chunk, const Limits& limits, nb::object header) {
            return merge_parts(self, chunk.as_parts, limits, std::move(header));
          },
          nb::arg(), nb::arg(), any);
}

}  // namespace streameval
