// Moves a store's rows from its log to their cells. Each step leaves every row in exactly one place.
#include <algorithm>

#include "store/feed.h"
#include "store/store.h"

namespace streameval {
namespace {

// Compaction costs time for each cell and each raw row, so the log may first grow in proportion to those.
constexpr size_t MIN_LOG_BYTES = 32 << 10;
constexpr size_t LOG_BYTES_PER_CELL = 2048;
// Rows in batches also find a summary's buckets in the cache, for which this share of the summaries' size is enough.
constexpr size_t SUMMARY_BYTES_PER_LOG_BYTE = 4;
// A store with a budget trades some of that time for memory. Its log stops at this size, or this share of all it holds.
constexpr size_t LOG_BYTES_ON_A_BUDGET = 24 << 20, BYTES_PER_LOG_BYTE_ON_A_BUDGET = 8;
// What a summary takes for each of its sums, with the allocator's own share.
constexpr size_t BYTES_PER_SUM = 64;
// Below this many rows, the time to keep a summary is worth more than the memory that it would save.
constexpr size_t MIN_SUMMARISED_ROWS = 256;
// That does not hold of rows so wide that fewer of them take this much.
constexpr size_t MAX_BYTES_OF_FEW_ROWS = 256 << 10;

}  // namespace

void Store::settle() {
  if (is_settled_) return;
  compact();
  // Rows that found no memory in a summary would be read more finely than the same cell is stored.
  for (const Lane& lane : lanes_) {
    if (has_raw_rows_over_budget(lane)) throw std::bad_alloc();
  }
  is_coarsened_ = false;
  for (const Cell& cell : cells_) {
    if (!cell.summary) continue;
    cell.summary->seal();
    is_coarsened_ |= cell.summary->lowered_limit() > 0;
  }
  if (whole_) whole_->settle();
  is_settled_ = true;
}

void Store::compact_if_due() noexcept {
  size_t backlog = pending_bytes_;
  for (const Lane& lane : lanes_) backlog += lane.log.size() * lane.log.row_bytes();
  size_t allowance = raw_bytes_ + summary_bytes_ / SUMMARY_BYTES_PER_LOG_BYTE;
  if (budget.can_bind(*recipe_)) {
    const size_t share = (raw_bytes_ + summary_bytes_) / BYTES_PER_LOG_BYTE_ON_A_BUDGET;
    allowance = std::min(allowance, std::max(LOG_BYTES_ON_A_BUDGET, share));
  }
  allowance += LOG_BYTES_PER_CELL * cells_.size();
  try {
    if (backlog <= MIN_LOG_BYTES + allowance) return;
    compact();
    if (backlog > WORTH_RELEASING) release_free_memory();
  } catch (const std::bad_alloc&) {
    // The rows are in, and the next change that finds no room for its own will say so.
  }
}

void Store::compact() {
  finish_merges();
  std::array<std::shared_ptr<Grouped>, LANES> fresh;
  for (size_t at = 0; at < LANES; ++at) {
    if (lanes_[at].log.size() > 0) fresh[at] = regroup(lanes_[at]);
  }
  apply_budget();
  for (size_t at = 0; at < LANES; ++at) {
    if (!fresh[at] && has_raw_rows_over_budget(lanes_[at])) fresh[at] = regroup(lanes_[at]);
    if (fresh[at]) summarise_large_cells(*fresh[at]);
  }
  raw_bytes_ = 0;
  for (const Lane& lane : lanes_) raw_bytes_ += lane.grouped ? lane.grouped->table.size() * lane.log.row_bytes() : 0;
  summary_bytes_ = 0;
  for (const Cell& cell : cells_) summary_bytes_ += cell.summary ? cell.summary->bytes() : 0;
}

// A cell's pending merges go into a copy of its summary, which then takes the place of them all.
void Store::finish_merges() {
  std::stable_sort(pending_merges_.begin(), pending_merges_.end(),
                   [](const PendingMerge& a, const PendingMerge& b) { return a.cell < b.cell; });
  while (!pending_merges_.empty()) {
    const uint32_t number = pending_merges_.back().cell;
    Cell& cell = cells_[number];
    auto first = pending_merges_.end() - 1;
    while (first != pending_merges_.begin() && first[-1].cell == first->cell) --first;
    if (cell.counts.seen()) {
      auto next = first;
      std::shared_ptr<Summary> merged = cell.summary ? cell.summary : next++->summary;
      if (next != pending_merges_.end()) {
        merged = std::make_shared<Summary>(*merged);
        merged->open();
        merged->set_max_buckets(max_buckets(number));
        for (; next != pending_merges_.end(); ++next) merged->merge(*next->summary, Ties::ALL);
        is_over_budget(number) ? merged->shrink() : merged->close_sums();
      }
      cell.summary = std::move(merged);
    }
    pending_merges_.erase(first, pending_merges_.end());
  }
  pending_bytes_ = 0;
}

// Empties the log. No other store shares the new raw rows yet, so the caller may change them.
std::shared_ptr<Grouped> Store::regroup(Lane& lane) {
  const std::shared_ptr<Grouped> grouped = regrouped(lane);
  lane.grouped = grouped;
  lane.log.resize(0);
  lane.log.shrink(MIN_LOG_BYTES / lane.log.row_bytes());
  lane.cells.shrink(MIN_LOG_BYTES / lane.log.row_bytes());
  return grouped;
}

// The lane's raw rows and its log, sorted by cell. Expired cells lose their rows here.
std::unique_ptr<Grouped> Store::regrouped(const Lane& lane) const {
  constexpr size_t EXPIRED = std::numeric_limits<size_t>::max();
  const Grouped* old = lane.grouped.get();
  auto grouped = std::make_unique<Grouped>(Grouped{Table(*recipe_, lane.log.rows().loop), {}});
  // Until the rows are written, this holds the number of each cell's rows, and then the place for its next one.
  LargeVector<size_t>& ends = grouped->ends;
  ends.resize(cells_.size());
  const auto prefetch_end = [&](size_t row) {
    if (row < lane.log.size() && lane.cells[row] != NO_NUMBER) prefetch(&ends[lane.cells[row]]);
  };
  size_t rows = old ? old->table.size() : 0;
  for (size_t row = 0; row < lane.log.size(); ++row) {
    prefetch_end(row + AHEAD);
    if (lane.cells[row] != NO_NUMBER) ++ends[lane.cells[row]];
  }
  Table& table = grouped->table;
  table.reserve(rows + lane.log.size(), lane.log.has_weights() || (old && old->table.has_weights()));

  rows = 0;
  for (size_t cell = 0; cell < ends.size(); ++cell) {
    if (!cells_[cell].counts.seen()) {
      ends[cell] = EXPIRED;
      continue;
    }
    const size_t kept = old ? old->end_of(cell) - old->start_of(cell) : 0, logged = ends[cell];
    if (kept) table.write(rows, old->table.rows(), old->start_of(cell), kept);
    ends[cell] = rows + kept;
    rows += kept + logged;
  }
  if (has_one_cell()) {
    table.write(ends[0], lane.log.rows(), 0, lane.log.size());
    ends[0] = rows;
  } else {
    const auto has_room = [&](uint32_t cell) { return cell != NO_NUMBER && ends[cell] != EXPIRED; };
    for (size_t row = 0; row < lane.log.size(); ++row) {
      prefetch_end(row + 2 * AHEAD);
      if (row + AHEAD < lane.log.size() && has_room(lane.cells[row + AHEAD])) {
        table.prefetch_row(ends[lane.cells[row + AHEAD]]);
      }
      const uint32_t cell = lane.cells[row];
      if (has_room(cell)) table.write_row(ends[cell]++, lane.log, row);
    }
  }
  for (size_t cell = 0; cell < ends.size(); ++cell) {
    if (ends[cell] == EXPIRED) ends[cell] = cell ? ends[cell - 1] : 0;
  }
  table.resize(rows);
  return grouped;
}

// Rows for which there is no memory in a summary simply stay raw.
void Store::summarise_large_cells(Grouped& grouped) noexcept {
  Table& table = grouped.table;
  size_t start = 0, kept = 0;
  for (size_t cell = 0; cell < grouped.ends.size(); ++cell) {
    const size_t end = grouped.ends[cell];
    try {
      if (start < end && (cells_[cell].summary || is_over_budget(cell) || is_worth_a_summary(table, start, end))) {
        Summary& summary = own_summary(cell);
        feed(*recipe_, summary, table.rows(), start, end);
        if (!has_one_cell()) is_over_budget(cell) ? summary.shrink() : summary.close_sums();
      }
    } catch (const std::bad_alloc&) {
    }
    if (kept != start) table.write(kept, table.rows(), start, end - start);
    kept += end - start;
    grouped.ends[cell] = kept;
    start = end;
  }
  table.resize(kept);
  table.shrink(kept);
}

// Whether a summary of these rows would take less memory than they do.
bool Store::is_worth_a_summary(const Table& table, size_t start, size_t end) const {
  if (has_one_cell()) return true;
  const size_t raw = (end - start) * table.row_bytes();
  const size_t layers = recipe_->histograms * recipe_->focus.layers();
  const size_t fixed = sizeof(Summary) + recipe_->sums * BYTES_PER_SUM + layers * sizeof(Histogram);
  const bool are_few = end - start < MIN_SUMMARISED_ROWS && raw <= MAX_BYTES_OF_FEW_ROWS;
  if (are_few || raw <= fixed) return false;
  // A summary grows by a bucket in each histogram, or by one pair of classes, for each distinct row.
  const bool is_labels = table.rows().loop == Loop::LABELS;
  const size_t per_distinct = is_labels ? sizeof(Pairs::Entry) : recipe_->histograms * sizeof(Bucket);
  if (per_distinct == 0) return true;
  const size_t affordable = (raw - fixed) / per_distinct;
  if (!is_labels && affordable >= recipe_->resolution->max_buckets) return true;
  return !table.has_distinct(start, end, affordable);
}

// The cell's summary, open, within the budget, and shared with no other store.
Summary& Store::own_summary(size_t cell) {
  std::shared_ptr<Summary>& summary = cells_[cell].summary;
  if (!summary) {
    summary = std::make_shared<Summary>(*recipe_);
  } else if (summary.use_count() > 1) {
    summary = std::make_shared<Summary>(*summary);
  }
  // Another thread may just have let go of it. Dropping a reference puts that thread's reads before our writes.
  std::shared_ptr<Summary>(summary).reset();
  summary->open();
  summary->set_max_buckets(max_buckets(cell));
  return *summary;
}

}  // namespace streameval
