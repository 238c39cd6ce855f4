// When a store's backlog is dealt to its shards, and with what limits on their buckets.
#include <algorithm>

#include "store/store.h"

namespace streameval {
namespace {

// Compaction costs time for each cell and each raw row, so the backlog may first grow in proportion to those.
constexpr size_t MIN_BACKLOG_BYTES = 32 << 10;
constexpr size_t BACKLOG_BYTES_PER_CELL = 2048;
// Rows in batches also find a summary's buckets in the cache, for which this share of the summaries' size is enough.
constexpr size_t SUMMARY_BYTES_PER_BACKLOG_BYTE = 4;
// A store with a budget trades some of that time for memory. Its backlog stops at this size, or this share of it all.
constexpr size_t BACKLOG_BYTES_ON_A_BUDGET = 24 << 20, BYTES_PER_BACKLOG_BYTE_ON_A_BUDGET = 8;
// While one compaction runs, the backlog may pass its size by this much. Then writers wait, which bounds memory.
constexpr size_t OVERDUE_BYTES = 32 << 20;

}  // namespace

void Store::settle(size_t threads) {
  if (is_settled_) return;
  threads = threads_for(unsettled_bytes_, threads);
  finish_compaction(threads);
  start_compaction(true);
  const std::shared_ptr<Tasks> tasks = compaction_;
  finish_compaction(threads);
  tasks->rethrow();
  if (is_coarsened() && unsettled_bytes_ > WORTH_RELEASING) release_free_memory();
  is_settled_ = true;
  is_behind_ = false;
  unsettled_bytes_ = 0;
  if (whole_) whole_->is_settled_ = true;
}

// A shard that ran out of memory still has its rows, and the next compaction tries again.
void Store::finish_compaction(size_t threads) noexcept {
  if (!compaction_) return;
  std::exchange(compaction_, nullptr)->finish(threads);
  const size_t before = bytes();
  measure_shards();
  if (bytes() + WORTH_RELEASING < before) release_free_memory();
  if (whole_) whole_->measure_shards();
}

void Store::measure_shards() {
  compacted_ = Shard::Size();
  for (const Shard& shard : *shards_) compacted_.add(shard.size());
}

void Store::seal_shards() {
  finish_compaction();
  for (Shard& shard : *shards_) shard.seal();
}

// Makes a segment of each log's rows.
void Store::close_logs() {
  for (Log& log : logs_) {
    if (log.rows.size() == 0) continue;
    reserve_more(backlog_, 1);
    const auto table = std::make_shared<Table>(*recipe_, log.rows.loop());
    auto segment = std::make_shared<Segment>();
    const size_t number = segment->add_table(table);
    for (size_t row = 0, end = 0; row < log.rows.size(); row = end) {
      while (end < log.rows.size() && log.cells[end] == log.cells[row]) ++end;
      segment->add_rows(log.cells[row], number, row, end);
    }
    std::swap(*table, log.rows);
    log.cells = Buffer<uint32_t>();
    append(std::move(segment));
  }
}

// The backlog must have room.
void Store::append(std::shared_ptr<const Segment> segment) noexcept {
  is_settled_ = false;
  if (segment->is_empty()) return;
  const size_t bytes = segment->bytes();
  backlog_bytes_ += bytes;
  unsettled_bytes_ += bytes;
  backlog_.push_back(std::move(segment));
}

bool Store::is_compaction_due(size_t further_bytes) const {
  size_t allowance = compacted_.raw_bytes + compacted_.summary_bytes / SUMMARY_BYTES_PER_BACKLOG_BYTE;
  if (budget.can_bind(*recipe_)) {
    allowance = std::min(allowance, std::max(BACKLOG_BYTES_ON_A_BUDGET, bytes() / BYTES_PER_BACKLOG_BYTE_ON_A_BUDGET));
  }
  allowance += MIN_BACKLOG_BYTES + BACKLOG_BYTES_PER_CELL * size();
  return backlog_bytes_ + logs_[0].rows.bytes() + logs_[1].rows.bytes() > allowance + further_bytes;
}

void Store::start_compaction_if_due() noexcept try {
  if (compaction_ && !compaction_->have_ended()) {
    if (!is_compaction_due(OVERDUE_BYTES)) return;
    is_behind_ = true;
  }
  finish_compaction();
  if (is_compaction_due(0)) start_compaction(false);
} catch (const std::bad_alloc&) {
  // The rows are in, and the next change that finds no room for its own will say so.
}

// No other may be running.
void Store::start_compaction(bool seals) {
  const BucketLimits limits = fitting_limits();
  if (limits.binds() && !whole_ && may_have_whole(present_limits())) whole_ = merged_cells();
  auto tasks = std::make_shared<Tasks>();
  // The whole takes every row, so its task is the longest.
  if (whole_) whole_->hand_over(*tasks, BucketLimits(*recipe_), seals);
  hand_over(*tasks, limits, seals);
  compaction_ = std::move(tasks);
}

// Gives the backlog to the shards, and adds a task for each of them.
void Store::hand_over(Tasks& tasks, const BucketLimits& limits, bool seals) {
  close_logs();
  const size_t count = std::min(size(), SHARDS);
  auto orders = std::make_shared<Orders>(Orders{recipe_, {}, has_one_cell(), seals});
  orders->cells.resize(count);
  for (size_t cell = 0; cell < size(); ++cell) {
    const size_t limit = limits.of(directory.pane_of(cell));
    const bool is_lowered = limit < recipe_->resolution->max_buckets;
    const Counts own = counts(cell);
    orders->cells[home_of(cell).shard].push_back(
        {!own.seen(), is_lowered && own.used > limit, uint8_t(is_lowered ? bit_width(limit) - 1 : 0)});
  }
  if (count > shards_->size()) shards_->resize(count);
  for (size_t number = 0; number < count; ++number) {
    (*shards_)[number].make_room();
    tasks.add([shards = shards_, number, orders] { (*shards)[number].compact(number, *orders); });
  }
  const auto segments = std::make_shared<const Segments>(std::move(backlog_));
  for (size_t number = 0; number < count; ++number) (*shards_)[number].receive(segments);
  backlog_.clear();
  backlog_bytes_ = 0;
}

BucketLimits Store::fitting_limits() const {
  BucketLimits::Tally tally(*recipe_, budget);
  if (budget.can_bind(*recipe_, total.used)) {
    for (size_t cell = 0; cell < size(); ++cell) tally.add(directory.pane_of(cell), counts_.used(cell));
  }
  return tally.limits();
}

// A store of one cell, in whose backlog are the rows of all. None of them may have expired.
std::unique_ptr<Store> Store::merged_cells() {
  seal_shards();
  close_logs();
  auto all = std::make_shared<Segment>();
  for (size_t number = 0; number < shards_->size(); ++number) (*shards_)[number].add_all_to(*all, number);
  for (const auto& segment : backlog_) all->add_all(*segment);
  auto merged = std::make_unique<Store>(recipe_, false, false, false);
  merged->counts_.reserve(1, true);
  merged->count(0, total);
  merged->backlog_.reserve(1);
  merged->append(std::move(all));
  return merged;
}

}  // namespace streameval
