// The Python face of a store: merging, reading and encoding it.
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings/bound_store.h"
#include "bindings/summary_columns.h"
#include "store/encoding.h"
#include "store/reader.h"

namespace streameval {
namespace {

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

void bind_store(nb::module_& module) {
  nb::exception<Malformed>(module, "Malformed");
  module.attr("NEVER") = NEVER;
  module.attr("NO_TIME") = NO_TIME;
  module.attr("WHOLE") = WHOLE;
  module.attr("GROUPS") = GROUPS;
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
  nb::class_<BoundStore> bound(module, "Store");
  bind_rows(module, bound);
  bound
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
      .def_prop_ro("has_one_cell", [](const BoundStore& self) { return self.store.has_one_cell(); })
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
