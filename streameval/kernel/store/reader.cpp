#include "store/reader.h"

#include <algorithm>
#include <optional>

#include "store/feed.h"

namespace streameval {
namespace {

// Up to this many raw rows are sorted in one go. More are indexed as they come, which keeps the histogram small.
constexpr size_t SORTED_AT_ONCE = 1 << 18;
// Small cells are gathered into batches of this many rows, since each call of a loop has a fixed cost.
constexpr size_t GATHERED_ROWS = 4 * BLOCK;

}  // namespace

Reader::Reader(const Store& store, Parts parts, bool counts)
    : store_(store), parts_(parts), reads_cells_(counts || store.has_summaries()) {
  parts_.histograms &= store.recipe().histograms > 0;
  parts_.pairs &= store.recipe().loop == Loop::PROBABILITIES;
  for (const Loop loop : {store.recipe().loop, Loop::LABELS}) gathered_.emplace_back(store.recipe(), loop);
}

void Reader::read(const Runs& runs, const Visit& visit) {
  runs_ = runs;
  visit_ = &visit;
  if (runs.size > 0) read(0, runs.size, nullptr, 0);
}

// Summaries cannot be subtracted, so overlapping runs share merges instead: what all the runs from `from` up to `to`
// have in common is merged once, and each half of them goes on from there. A member is thus merged about
// log(runs) times, however many runs hold it, and only that many summaries are alive at once.
void Reader::read(size_t from, size_t to, const Merged* shared, size_t depth) {
  if (to - from == 1) {
    const int64_t first = runs_.firsts[from], last = runs_.lasts[from];
    look_ahead(from);
    if (last - first == 1 && reads_cells_) {
      const size_t cell = static_cast<size_t>(runs_.members[first]);
      if (store_.summary(cell) && !has_raw_rows(cell)) return (*visit_)(store_.counts(cell), *store_.summary(cell));
    }
    const Merged& merged = extend(shared, first, last, depth);
    return (*visit_)(merged.counts, merged.summary);
  }
  if (runs_.firsts[to - 1] < runs_.lasts[from]) {
    const int64_t first = *std::max_element(runs_.firsts + from, runs_.firsts + to);
    const int64_t last = *std::min_element(runs_.lasts + from, runs_.lasts + to);
    if (first < last) shared = &extend(shared, first, last, depth++);
  }
  const size_t middle = from + (to - from) / 2;
  read(from, middle, shared, depth);
  read(middle, to, shared, depth);
}

// Cells in the order of their keys lie anywhere in memory. A cell's rows can be asked for once its place has come.
void Reader::look_ahead(size_t run) const {
  const auto first_cell = [&](size_t at) -> std::optional<size_t> {
    if (at >= runs_.size || runs_.firsts[at] == runs_.lasts[at]) return std::nullopt;
    return static_cast<size_t>(runs_.members[runs_.firsts[at]]);
  };
  const Grouped* raw = parts_.any() ? store_.raw(0) : nullptr;
  if (const std::optional<size_t> cell = first_cell(run + 16)) {
    if (reads_cells_) {
      prefetch(&store_.counts(*cell));
      prefetch(&store_.counts(*cell) + 1);
    }
    if (raw && *cell < raw->ends.size()) prefetch(&raw->ends[*cell]);
  }
  if (const std::optional<size_t> cell = first_cell(run + 8); cell && raw) {
    raw->table.prefetch_row(raw->start_of(*cell));
    raw->table.prefetch_row(raw->end_of(*cell));
  }
}

// The merge of the members from `first` up to `last`, among which are those of `shared`.
const Reader::Merged& Reader::extend(const Merged* shared, int64_t first, int64_t last, size_t depth) {
  while (merges_.size() <= depth)
    merges_.emplace_back(Merged{Summary(store_.recipe(), parts_), {}, 0, 0}).summary.open();
  if (shared && shared->first == first && shared->last == last) return *shared;
  Merged& merged = merges_[depth];
  if (shared) {
    merged = *shared;
  } else {
    merged.summary.clear();
    merged.counts = Counts();
    merged.first = merged.last = last;
  }
  const int64_t spans[2][2] = {{first, merged.first}, {merged.last, last}};
  merged.first = first;
  merged.last = last;
  for (const auto& [start, end] : spans) {
    for (int64_t member = start; reads_cells_ && member < end; ++member) {
      const size_t cell = static_cast<size_t>(runs_.members[member]);
      merged.counts += store_.counts(cell);
      if (store_.summary(cell)) merged.summary.merge(*store_.summary(cell), Ties::NOTABLE);
    }
  }
  for (size_t lane = 0; lane < Store::LANES; ++lane) {
    const Grouped* raw = store_.raw(lane);
    if (raw && (parts_.any() || raw->table.has_weights())) add_raw_rows(merged.summary, lane, spans);
  }
  for (Histogram& histogram : merged.summary.histograms) histogram.settle();
  return merged;
}

void Reader::add_raw_rows(Summary& summary, size_t lane, const int64_t (&spans)[2][2]) {
  const Grouped& raw = *store_.raw(lane);
  const Rows rows = raw.table.rows();
  const auto each_cell = [&](auto visit) {
    for (const auto& [start, end] : spans) {
      for (int64_t member = start; member < end; ++member) {
        const size_t cell = static_cast<size_t>(runs_.members[member]);
        visit(raw.start_of(cell), raw.end_of(cell));
      }
    }
  };
  size_t total = 0;
  each_cell([&](size_t start, size_t end) { total += end - start; });
  if (total == 0) return;
  if (total <= SORTED_AT_ONCE && rows.loop != Loop::LABELS) {
    for (Histogram& histogram : summary.histograms) histogram.expect(total);
  }

  Table& gathered = gathered_[lane];
  const auto flush = [&] {
    size_t next = 0;
    if (gathered.size() > 0) feed(store_.recipe(), summary, gathered.rows(), next, gathered.size());
    gathered.resize(0);
  };
  each_cell([&](size_t start, size_t end) {
    if (end - start >= BLOCK || end - start == total) return feed(store_.recipe(), summary, rows, start, end);
    gathered.reserve(end - start, raw.table.has_weights());
    gathered.append(rows, start, end - start);
    if (gathered.size() >= GATHERED_ROWS) flush();
  });
  flush();
}

bool Reader::has_raw_rows(size_t cell) const {
  for (size_t lane = 0; lane < Store::LANES; ++lane) {
    if (const Grouped* raw = store_.raw(lane); raw && raw->start_of(cell) < raw->end_of(cell)) return true;
  }
  return false;
}

}  // namespace streameval
