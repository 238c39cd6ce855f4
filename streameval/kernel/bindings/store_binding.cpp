// The Python face of a store. Callers hold the accumulator's lock, unless they only read a settled store, or call
// `offer` or `sort_chunk`.
#include <nanobind/stl/array.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "bindings/chunk.h"
#include "bindings/coded_classes.h"
#include "bindings/summary_columns.h"
#include "store/encoding.h"
#include "store/reader.h"

namespace streameval {
namespace {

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

// Numbers or codes, then the texts' offsets and bytes.
using KeyArrays = std::tuple<std::optional<Integers>, std::optional<Integers>, std::optional<Vector<uint8_t>>>;

std::vector<int64_t> listed(Integers values) { return {values.data(), values.data() + values.size()}; }

std::vector<uint32_t> live_cells(const Store& store, Integers cells) {
  for (const int64_t cell : listed(cells)) {
    require(static_cast<size_t>(cell) < store.size() && store.counts(cell).seen(), "there is no such cell");
  }
  return {cells.data(), cells.data() + cells.size()};
}

const Store& settled(const BoundStore& self) {
  require(self.store.is_settled(), "a store must be settled before it is read");
  return self.store;
}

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

bool merge_parts(BoundStore& self, const std::vector<Store::Part>& parts, const Limits& limits, nb::object header) {
  for (const Store::Part& part : parts) {
    require(part.store != &self.store, "a store cannot be merged into itself");
    require(part.store->is_settled(), "a store must be settled before it is merged into another");
    require(part.store->recipe().is_like(self.store.recipe()), "the stores have different recipes");
  }
  {
    const Unlocked unlocked(Unlocked::ALWAYS);
    if (!self.store.merge(parts, limits)) return false;
  }
  self.header = std::move(header);
  return true;
}

bool merge(BoundStore& self, const std::vector<BoundStore*>& others, const Limits& limits, nb::object header) {
  std::vector<Store::Part> parts;
  for (BoundStore* other : others) {
    require(other, "None is no store");
    parts.push_back({&other->store, other->store.live_cells()});
  }
  return merge_parts(self, parts, limits, std::move(header));
}

bool merge_cells(BoundStore& self, BoundStore& other, Integers cells, const std::vector<size_t>& key_columns,
                 std::optional<Integers> panes, const Limits& limits, nb::object header) {
  require(!panes || panes->size() == cells.size(), "each cell needs a pane");
  for (const size_t column : key_columns) {
    require(cells.size() == 0 || column < other.store.directory.key_columns(), "there is no such key column");
  }
  Store::Part part{&other.store, live_cells(other.store, cells), key_columns};
  if (panes) part.panes = listed(*panes);
  return merge_parts(self, {part}, limits, std::move(header));
}

nb::tuple addresses(const BoundStore& self, size_t first) {
  const Store& store = self.store;
  const size_t n = store.size() - std::min(first, store.size());
  std::vector<int64_t> panes(n), keys(n);
  std::vector<uint64_t> used(n), skipped(n);
  for (size_t i = 0; i < n; ++i) {
    panes[i] = store.directory.pane_of(first + i);
    keys[i] = store.directory.key_of(first + i);
    used[i] = store.counts(first + i).used;
    skipped[i] = store.counts(first + i).skipped;
  }
  return nb::make_tuple(to_numpy(std::move(panes)), to_numpy(std::move(keys)), to_numpy(std::move(used)),
                        to_numpy(std::move(skipped)));
}

// A column of what `read` gives for each of these cells.
template <class Read>
nb::object column_of(const Store& store, Integers cells, Read read) {
  Buffer<decltype(read(0))> values(cells.size());
  for (size_t i = 0; i < cells.size(); ++i) {
    require(static_cast<size_t>(cells.data()[i]) < store.size(), "there is no such cell");
    values[i] = read(static_cast<size_t>(cells.data()[i]));
  }
  return to_numpy<decltype(read(0))>(std::move(values), {cells.size()});
}

template <uint64_t Counts::* count>
nb::object counts_of(const BoundStore& self, Integers cells) {
  return column_of(self.store, cells, [&](size_t cell) { return self.store.counts(cell).*count; });
}

nb::object groups(const BoundStore& self, Integers cells) {
  return column_of(self.store, cells, [&](size_t cell) { return self.store.directory.group_of(cell); });
}

nb::tuple key_texts(const BoundStore& self, size_t column, Integers keys) {
  const Directory& directory = self.store.directory;
  std::vector<int64_t> offsets{0};
  std::vector<uint8_t> bytes;
  Vocabulary::Spelling room;
  std::vector<int64_t> tokens = listed(keys);
  {
    const Unlocked unlocked(tokens.size());
    offsets.reserve(tokens.size() + 1);
    for (int64_t& key : tokens) {
      require(static_cast<size_t>(key) < directory.key_count() && column < directory.key_columns(), "no such key");
      key = directory.tokens_of(key)[column];
    }
    for (const int64_t token : tokens) {
      const std::string_view text = directory.vocabulary.text(token, room);
      bytes.insert(bytes.end(), text.begin(), text.end());
      offsets.push_back(static_cast<int64_t>(bytes.size()));
    }
  }
  return nb::make_tuple(to_numpy(std::move(offsets)), to_numpy(std::move(bytes)));
}

// Reads one part of the summary of each run.
template <class Columns, class... Options>
nb::tuple read(const BoundStore& self, Integers members, Integers firsts, Integers lasts, Options... options) {
  const Store& store = settled(self);
  require(firsts.size() == lasts.size(), "each run needs a first and a last");
  int64_t checked = 0;
  for (size_t run = 0; run < firsts.size(); ++run) {
    const int64_t first = firsts(run), last = lasts(run);
    require(0 <= first && first <= last && static_cast<size_t>(last) <= members.size(), "a run is out of place");
    // Overlapping runs ascend, so each member is looked at once.
    if (run > 0 && first < firsts(run - 1)) checked = 0;
    for (checked = std::max(checked, first); checked < last; ++checked) {
      require(static_cast<size_t>(members(checked)) < store.size(), "there is no such cell");
    }
  }
  Columns columns(store.recipe(), firsts.size(), options...);
  {
    const Unlocked unlocked(store.total.used);
    Reader(store, Columns::PARTS, std::is_same_v<Columns, CountColumns>)
        .read({members.data(), firsts.data(), lasts.data(), firsts.size()},
              [&](const Counts& counts, const Summary& summary) { columns.append(counts, summary); });
  }
  return columns.to_python();
}

nb::object bucket_limits(const BoundStore& self, Integers cells) {
  const Store& store = settled(self);
  return column_of(store, cells, [&](size_t cell) {
    return store.summary(cell) ? static_cast<int64_t>(store.summary(cell)->lowered_limit()) : 0;
  });
}

nb::tuple to_python(Blocks blocks) {
  const size_t size = blocks.size();
  return nb::make_tuple(to_numpy<uint8_t>(std::move(blocks.bytes), {size}), to_numpy(std::move(blocks.panes)),
                        to_numpy(std::move(blocks.offsets)));
}

void decode_blocks(BoundStore& self, Vector<uint8_t> bytes, Integers panes, Integers offsets, size_t key_columns,
                   Integers class_ids, size_t sums, int version, const WantedKeys& wanted) {
  require(key_columns == 0 || self.store.is_keyed(), "key columns and keys go together");
  require(offsets.size() == panes.size() + 1, "each block needs a pane");
  const Stored stored{key_columns, listed(class_ids), sums};
  const std::string_view all(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  const Unlocked unlocked(bytes.size());
  for (size_t i = 0; i < panes.size(); ++i) {
    const std::string_view block = all.substr(offsets(i), offsets(i + 1) - offsets(i));
    if (version < 3) {
      decode_format_2(self.store, block, panes(i), stored);
    } else {
      decode(self.store, block, panes(i), stored, wanted);
    }
  }
}

}  // namespace

void bind_store(nb::module_& module) {
  Argument::find_numpy();
  nb::exception<Malformed>(module, "Malformed");
  module.attr("NEVER") = NEVER;
  module.attr("NO_TIME") = NO_TIME;
  module.attr("WHOLE") = WHOLE;
  module.attr("GROUPS") = GROUPS;
  nb::enum_<Fate>(module, "Fate", nb::is_arithmetic())
      .value("USED", USED)
      .value("SKIPPED", SKIPPED)
      .value("UNSCORED", UNSCORED)
      .value("BLANK", BLANK)
      .value("MASKED", MASKED)
      .value("UNGRADED", UNGRADED)
      .value("REFUSED", REFUSED);
  nb::class_<SortedChunk>(module, "SortedChunk");
  const nb::call_guard<nb::gil_scoped_release> without_gil;
  nb::class_<Tasks>(module, "Tasks")
      .def(
          "help", [](Tasks& self) { self.help(); }, without_gil)
      .def("finish", [](Tasks& self) { self.finish(); }, without_gil);
  nb::class_<Limits>(module, "Limits");
  nb::class_<Budget>(module, "Budget")
      .def(
          "__init__",
          [](Budget* self, std::optional<size_t> buckets, bool is_for_each_pane) {
            new (self) Budget{buckets.value_or(Budget().buckets), is_for_each_pane};
          },
          nb::arg().none(), nb::arg());

  const auto any = nb::arg().none();
  nb::class_<BoundStore>(module, "Store")
      .def(
          "__init__",
          [](BoundStore* self, const Recipe& recipe, bool is_keyed, bool is_timed, nb::object header, bool is_clustered,
             Budget budget) {
            new (self) BoundStore{
                Store(std::make_shared<Recipe>(recipe), is_keyed, is_timed, is_clustered, budget), header, {}};
          },
          nb::arg(), nb::arg(), nb::arg(), any, nb::arg("is_clustered") = false, nb::arg("budget") = Budget())
      .def_rw("header", &BoundStore::header)
      .def_prop_ro("size", [](const BoundStore& self) { return self.store.size(); })
      .def_prop_ro("used", [](const BoundStore& self) { return self.store.total.used; })
      .def_prop_ro("skipped", [](const BoundStore& self) { return self.store.total.skipped; })
      .def_prop_ro("expired", [](const BoundStore& self) { return self.store.expired; })
      .def_prop_ro("expired_cells", [](const BoundStore& self) { return self.store.expired_cells; })
      .def_prop_ro("newest", [](const BoundStore& self) { return self.store.newest; })
      .def_prop_ro("horizon", [](const BoundStore& self) { return self.store.horizon; })
      .def_prop_ro("may_have_bands",
                   [](const BoundStore& self) { return self.store.directory.vocabulary.has_initial("(["); })
      .def("limits",
           [](const BoundStore& self, int64_t newest, int64_t horizon, Integers expiring, size_t max_keys,
              Budget budget) { return Limits{newest, horizon, live_cells(self.store, expiring), max_keys, budget}; })
      .def("expect",
           [](BoundStore& self, std::pair<double, double> numbers, nb::tuple texts,
              std::pair<int64_t, Integers> classes, nb::tuple key_names, size_t max_keys, nb::object lock) {
             const BinaryLabels labels{{numbers.first, numbers.second}, {texts[0], texts[1]}};
             self.expected =
                 Expected{labels, classes.first, classes.second, key_names, max_keys, lock, lock.attr("locked")};
           })
      .def("expect_nothing", [](BoundStore& self) { self.expected.reset(); })
      .def("offer", offer, any, any, any, nb::arg("by") = nb::none(), nb::arg("moment") = nb::none())
      .def_prop_ro("has_one_cell", [](const BoundStore& self) { return self.store.has_one_cell(); })
      .def("add", add, nb::arg(), nb::arg(), any, any)
      .def("sort_chunk", sort_chunk, nb::arg(), nb::arg(), any, any, nb::arg(), any, nb::arg())
      .def(
          "commit",
          [](BoundStore& self, const SortedChunk& chunk, const Limits& limits, nb::object header) {
            return merge_parts(self, chunk.as_parts, limits, std::move(header));
          },
          nb::arg(), nb::arg(), any)
      .def_prop_ro("is_behind", [](const BoundStore& self) { return self.store.is_behind(); })
      .def_prop_ro("compaction", [](const BoundStore& self) { return self.store.compaction(); })
      .def("finish_compaction",
           [](BoundStore& self, size_t threads) {
             const Unlocked unlocked(self.store.compaction() ? Unlocked::ALWAYS : 0);
             self.store.finish_compaction(threads);
           })
      .def("merge", merge, nb::arg(), nb::arg(), any)
      .def("merge_cells", merge_cells, nb::arg(), nb::arg(), nb::arg(), any, nb::arg(), any)
      .def("settle",
           [](BoundStore& self, size_t threads) {
             const Unlocked unlocked(self.store.is_settled() ? 0 : self.store.total.used);
             self.store.settle(threads);
           })
      .def("copy", [](BoundStore& self) { return BoundStore{self.store.copy(), self.header, {}}; })
      .def("whole",
           [](const BoundStore& self) -> std::optional<BoundStore> {
             if (Store* whole = settled(self).whole()) return BoundStore{whole->copy(), nb::none(), {}};
             return std::nullopt;
           })
      .def_prop_ro(
          "agrees_with_whole",
          [](const BoundStore& self) { return !self.store.whole() || self.store.whole()->total == self.store.total; })
      .def("addresses", addresses)
      .def("used_rows", counts_of<&Counts::used>)
      .def("unscored_rows", counts_of<&Counts::unscored>)
      .def("groups", groups)
      .def("keys_in_order",
           [](const BoundStore& self) {
             const std::vector<uint32_t> keys = self.store.directory.keys_in_order();
             return to_numpy(std::vector<int64_t>(keys.begin(), keys.end()));
           })
      .def("key_texts", key_texts)
      .def("read_counts", read<CountColumns>)
      .def("read_sums", read<SumColumns>)
      .def("read_histograms", read<HistogramColumns, size_t>)
      .def("read_pairs", read<PairColumns>)
      .def_prop_ro("is_coarsened", [](const BoundStore& self) { return settled(self).is_coarsened(); })
      .def("bucket_limits", bucket_limits)
      .def("encode",
           [](const BoundStore& self, Integers class_ids, bool is_complete, size_t threads) {
             const Store& store = settled(self);
             Blocks blocks;
             {
               const Unlocked unlocked(store.total.used);
               blocks = encode(store, listed(class_ids), is_complete, threads);
             }
             return to_python(std::move(blocks));
           })
      .def("decode", decode_blocks);
}

}  // namespace streameval
