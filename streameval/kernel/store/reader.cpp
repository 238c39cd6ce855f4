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
  // Without any part, raw rows only tell whether they have weights.
  for (size_t lane = 0; lane < LANES; ++lane) reads_lane_[lane] = store.has_raw_rows(lane, !parts_.any());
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
  if (const std::optional<size_t> cell = first_cell(run + 16)) store_.prefetch_cell(*cell);
  if (const std::optional<size_t> cell = first_cell(run + 8); cell && reads_lane_[0]) {
    if (const RawRows raw = store_.raw(*cell, 0); raw.table) {
      raw.table->prefetch_row(raw.start);
      raw.table->prefetch_row(raw.end);
    }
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
  for (size_t lane = 0; lane < LANES; ++lane) {
    if (reads_lane_[lane]) add_raw_rows(merged.summary, lane, spans);
  }
  for (Histogram& histogram : merged.summary.histograms) histogram.settle();
  return merged;
}

void Reader::add_raw_rows(Summary& summary, size_t lane, const int64_t (&spans)[2][2]) {
  const auto each_cell = [&](auto visit) {
    for (const auto& [start, end] : spans) {
      for (int64_t member = start; member < end; ++member) {
        if (const RawRows raw = store_.raw(static_cast<size_t>(runs_.members[member]), lane); raw.size()) visit(raw);
      }
    }
  };
  size_t total = 0;
  each_cell([&](RawRows raw) { total += raw.size(); });
  if (total == 0) return;
  Table& gathered = gathered_[lane];
  if (total <= SORTED_AT_ONCE && gathered.loop() != Loop::LABELS) {
    for (Histogram& histogram : summary.histograms) histogram.expect(total);
  }

  const auto flush = [&] {
    size_t next = 0;
    if (gathered.size() > 0) feed(store_.recipe(), summary, gathered.rows(), next, gathered.size());
    gathered.resize(0);
  };
  each_cell([&](RawRows raw) {
    const Rows rows = raw.table->rows();
    if (raw.size() >= BLOCK || raw.size() == total) return feed(store_.recipe(), summary, rows, raw.start, raw.end);
    gathered.reserve(raw.size(), raw.table->has_weights());
    gathered.append(rows, raw.start, raw.size());
    if (gathered.size() >= GATHERED_ROWS) flush();
  });
  flush();
}

bool Reader::has_raw_rows(size_t cell) const { return store_.raw(cell, 0).size() + store_.raw(cell, 1).size() > 0; }

}  // namespace streameval
