// The Python face of a store. Callers hold the accumulator's lock, unless they only read a settled store
// or call `offer_while_free`.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "bindings/chunk.h"
#include "bindings/sifting.h"
#include "bindings/summary_columns.h"
#include "store/encoding.h"
#include "store/reader.h"

namespace streameval {
namespace {

// Python keeps its own facts about the rows in `header`. It changes in the same call as the rows do, and an
// interrupt comes only between calls, so the two always agree.
struct BoundStore {
  Store store;
  nb::object header;
  BinaryLabels labels;
  // The names under which one row's keys are given.
  nb::tuple key_names;
};

enum class Outcome { ADDED, DECLINED, TOO_MANY_KEYS };

using Integers = Vector<int64_t>;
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

Outcome add_checked(Store& store, Chunk& chunk, const Places& places, const Limits& limits) {
  if (!chunk.fits()) return Outcome::DECLINED;
  const Unlocked unlocked(places.size * store.recipe().width);
  const size_t used = places.fates ? rows_with(USED, places) : places.size;
  if (used != chunk.rows.size || !chunk.check()) return Outcome::DECLINED;
  return store.add(chunk.rows, places, limits) ? Outcome::ADDED : Outcome::TOO_MANY_KEYS;
}

Outcome add(BoundStore& self, nb::handle first, nb::handle second, nb::handle weight, size_t rows,
            std::optional<Vector<uint8_t>> fates, std::optional<Integers> panes, const std::vector<KeyArrays>& keys,
            const std::optional<KeyArrays>& clusters, const Limits& limits, nb::object header) {
  require((!fates || fates->size() == rows) && (!panes || panes->size() == rows), "the columns differ in length");
  require(panes.has_value() == self.store.directory.is_timed(), "panes and time go together");
  require(keys.empty() != self.store.is_keyed(), "key columns and keys go together");
  Places places{rows, fates ? fates->data() : nullptr, panes ? panes->data() : nullptr, {}};
  for (const KeyArrays& arrays : keys) places.keys.push_back(key_column(arrays, rows));
  require(clusters.has_value() == self.store.directory.is_clustered(), "clusters and groups go together");
  if (clusters) places.clusters = key_column(*clusters, rows);
  Chunk chunk(self.store.recipe(), first, second, weight, self.labels, true);
  const Outcome outcome = add_checked(self.store, chunk, places, limits);
  if (outcome == Outcome::ADDED) self.header = std::move(header);
  return outcome;
}

bool offer(BoundStore& self, nb::handle first, nb::handle second, nb::handle weight) {
  require(self.store.has_one_cell(), "the rows need keys, times or clusters");
  Chunk chunk(self.store.recipe(), first, second, weight, self.labels, false);
  return add_checked(self.store, chunk, {chunk.rows.size, nullptr, nullptr, {}}, Limits()) == Outcome::ADDED;
}

// Taking a Python lock costs more than one row does. A call that keeps the GIL from start to end needs only to see
// that nobody holds the lock. A merge may replace a store that has no rows, so such a store declines.
bool offer_while_free(BoundStore& self, nb::handle is_locked, nb::handle first, nb::handle second, nb::handle weight) {
  Store& store = self.store;
  Chunk chunk(store.recipe(), first, second, weight, self.labels, false);
  if (chunk.rows.size * store.recipe().width != 1 || !is_locked().is(Py_False)) return false;
  if (!store.has_one_cell() || store.total.used == 0) return false;
  return add_checked(store, chunk, {1, nullptr, nullptr, {}}, Limits()) == Outcome::ADDED;
}

bool offer_sifted(BoundStore& self, size_t rows, const std::vector<SieveArrays>& inputs, bool refuses_missing) {
  require(self.store.has_one_cell(), "the rows need keys, times or clusters");
  const bool has_weights = inputs.size() == 3;
  require(has_weights || inputs.size() == 2, "two inputs are needed, and perhaps weights");
  if (!has_weights && tally(self.store, rows, inputs[0], inputs[1], refuses_missing)) return true;
  const nb::object sifted = sift(rows, inputs, has_weights, std::nullopt, refuses_missing);
  if (sifted.is_none()) return false;
  const auto fates = nb::cast<std::optional<Vector<uint8_t>>>(sifted[0]);
  const nb::object kept = sifted[1], first = kept[0], second = kept[1];
  const nb::object weights = has_weights ? nb::object(kept[2]) : nb::none();
  Chunk chunk(self.store.recipe(), first, second, weights, self.labels, true);
  const Places places{rows, fates ? fates->data() : nullptr, nullptr, {}};
  return add_checked(self.store, chunk, places, Limits()) == Outcome::ADDED;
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
    return column.bytes && PyUnicode_GetLength(value) == size;
  }

 private:
  int64_t number_ = 0;
  int64_t offsets_[2] = {};
};

bool offer_row(BoundStore& self, nb::handle first, nb::handle second, nb::handle weight, nb::handle by, size_t max_keys,
               int64_t pane, int64_t time, int64_t latest_horizon) {
  constexpr size_t MAX_KEY_COLUMNS = 8;
  Store& store = self.store;
  const size_t columns = self.key_names.size();
  const bool is_dict = PyDict_CheckExact(by.ptr());
  if (store.is_keyed() != (columns > 0) || columns > MAX_KEY_COLUMNS || store.directory.is_clustered()) return false;
  if (columns > 0 && (!is_dict || static_cast<size_t>(PyDict_Size(by.ptr())) != columns)) return false;
  // A row that is too old, or that would make a pane expire, goes the long way.
  if (pane < store.horizon || latest_horizon > store.horizon) return false;

  OneKey keys[MAX_KEY_COLUMNS];
  Places places{1, nullptr, &pane, std::vector<KeyColumn>(columns)};
  for (size_t c = 0; c < columns; ++c) {
    PyObject* value = PyDict_GetItem(by.ptr(), self.key_names[c].ptr());
    if (!value || !keys[c].read(value, places.keys[c])) return false;
  }
  Chunk chunk(store.recipe(), first, second, weight, self.labels, false);
  return add_checked(store, chunk, places, {std::max(store.newest, time), store.horizon, {}, max_keys}) ==
         Outcome::ADDED;
}

bool merge(BoundStore& self, const std::vector<std::pair<BoundStore*, std::optional<Integers>>>& others,
           const Limits& limits, nb::object header) {
  std::vector<Store::Part> parts;
  for (const auto& [other, cells] : others) {
    require(other && other != &self, "a store cannot be merged into itself");
    require(other->store.recipe().is_like(self.store.recipe()), "the stores have different recipes");
    parts.push_back({&other->store, cells ? live_cells(other->store, *cells) : other->store.live_cells()});
  }
  {
    const Unlocked unlocked(Unlocked::ALWAYS);
    if (!self.store.merge(parts, limits)) return false;
  }
  self.header = std::move(header);
  return true;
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

nb::object unscored_rows(const BoundStore& self, Integers cells) {
  std::vector<uint64_t> unscored;
  for (const int64_t cell : listed(cells)) {
    require(static_cast<size_t>(cell) < self.store.size(), "there is no such cell");
    unscored.push_back(self.store.counts(cell).unscored);
  }
  return to_numpy(std::move(unscored));
}

nb::tuple groups(const BoundStore& self, Integers cells) {
  std::vector<int64_t> groups;
  std::vector<uint64_t> used;
  for (const int64_t cell : listed(cells)) {
    require(static_cast<size_t>(cell) < self.store.size(), "there is no such cell");
    groups.push_back(self.store.directory.group_of(cell));
    used.push_back(self.store.counts(cell).used);
  }
  return nb::make_tuple(to_numpy(std::move(groups)), to_numpy(std::move(used)));
}

nb::tuple key_texts(const BoundStore& self, size_t column, Integers keys) {
  const Directory& directory = self.store.directory;
  std::vector<int64_t> offsets{0};
  std::vector<uint8_t> bytes;
  Vocabulary::Spelling room;
  std::vector<int64_t> tokens = listed(keys);
  for (int64_t& key : tokens) {
    require(static_cast<size_t>(key) < directory.key_count() && column < directory.key_columns(), "no such key");
    key = directory.tokens_of(key)[column];
  }
  for (const int64_t token : tokens) {
    const std::string_view text = directory.vocabulary.text(token, room);
    bytes.insert(bytes.end(), text.begin(), text.end());
    offsets.push_back(static_cast<int64_t>(bytes.size()));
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
    Reader(store, Columns::PARTS)
        .read({members.data(), firsts.data(), lasts.data(), firsts.size()},
              [&](const Counts& counts, const Summary& summary) { columns.append(counts, summary); });
  }
  return columns.to_python();
}

nb::tuple encoded_pair(const Encoded& encoded) {
  return nb::make_tuple(bytes_of(encoded.cells), bytes_of(encoded.reasons));
}

}  // namespace

void bind_store(nb::module_& module) {
  Argument::find_numpy();
  nb::exception<Malformed>(module, "Malformed");
  module.attr("NEVER") = NEVER;
  module.attr("GROUPS") = GROUPS;
  nb::enum_<Fate>(module, "Fate", nb::is_arithmetic())
      .value("USED", USED)
      .value("SKIPPED", SKIPPED)
      .value("UNSCORED", UNSCORED)
      .value("BLANK", BLANK)
      .value("MASKED", MASKED)
      .value("UNGRADED", UNGRADED);
  nb::enum_<Outcome>(module, "Outcome")
      .value("ADDED", Outcome::ADDED)
      .value("DECLINED", Outcome::DECLINED)
      .value("TOO_MANY_KEYS", Outcome::TOO_MANY_KEYS);
  nb::class_<Limits>(module, "Limits");

  const auto any = nb::arg().none();
  nb::class_<BoundStore>(module, "Store")
      .def(
          "__init__",
          [](BoundStore* self, const Recipe& recipe, bool is_keyed, bool is_timed, nb::object header,
             bool is_clustered) {
            new (self)
                BoundStore{Store(std::make_shared<Recipe>(recipe), is_keyed, is_timed, is_clustered), header, {}, {}};
          },
          nb::arg(), nb::arg(), nb::arg(), any, nb::arg("is_clustered") = false)
      .def_rw("header", &BoundStore::header)
      .def_prop_ro("size", [](const BoundStore& self) { return self.store.size(); })
      .def_prop_ro("used", [](const BoundStore& self) { return self.store.total.used; })
      .def_prop_ro("skipped", [](const BoundStore& self) { return self.store.total.skipped; })
      .def_prop_ro("expired", [](const BoundStore& self) { return self.store.expired; })
      .def_prop_ro("expired_cells", [](const BoundStore& self) { return self.store.expired_cells; })
      .def_prop_ro("newest", [](const BoundStore& self) { return self.store.newest; })
      .def_prop_ro("horizon", [](const BoundStore& self) { return self.store.horizon; })
      .def_prop_ro("has_words", [](const BoundStore& self) { return self.store.directory.vocabulary.size() > 0; })
      .def("limits",
           [](const BoundStore& self, int64_t newest, int64_t horizon, Integers expiring, size_t max_keys) {
             return Limits{newest, horizon, live_cells(self.store, expiring), max_keys};
           })
      .def("expect",
           [](BoundStore& self, std::pair<double, double> numbers, nb::tuple texts, nb::tuple key_names) {
             self.labels = {{numbers.first, numbers.second}, {texts[0], texts[1]}};
             self.key_names = std::move(key_names);
           })
      .def("offer", offer, any, any, any)
      .def("offer_sifted", offer_sifted)
      .def("offer_row", offer_row, any, any, any, any, nb::arg(), nb::arg(), nb::arg(), nb::arg())
      .def("add", add, any, any, any, nb::arg(), any, any, nb::arg(), any, nb::arg(), any)
      .def("offer_while_free", offer_while_free, nb::arg(), any, any, any)
      .def("merge", merge, nb::arg(), nb::arg(), any)
      .def("settle",
           [](BoundStore& self) {
             const Unlocked unlocked(self.store.is_settled() ? 0 : self.store.total.used);
             self.store.settle();
           })
      .def("copy",
           [](BoundStore& self) { return BoundStore{self.store.copy(), self.header, self.labels, self.key_names}; })
      .def("addresses", addresses)
      .def("unscored_rows", unscored_rows)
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
      .def("encode",
           [](const BoundStore& self, Integers class_ids) {
             const Store& store = settled(self);
             Encoded encoded;
             {
               const Unlocked unlocked(store.total.used);
               encoded = encode(store, listed(class_ids));
             }
             return encoded_pair(encoded);
           })
      .def("encode_each",
           [](const BoundStore& self, Integers cells, Integers class_ids) {
             nb::list all;
             for (const Encoded& each : encode_each(settled(self), live_cells(self.store, cells), listed(class_ids))) {
               all.append(encoded_pair(each));
             }
             return all;
           })
      .def("decode",
           [](BoundStore& self, Vector<uint8_t> bytes, size_t key_columns, Integers class_ids, size_t stored_sums) {
             require(key_columns == 0 || self.store.is_keyed(), "key columns and keys go together");
             const Unlocked unlocked(bytes.size());
             decode(self.store, {reinterpret_cast<const char*>(bytes.data()), bytes.size()}, key_columns,
                    listed(class_ids), stored_sums);
           });
}

}  // namespace streameval
