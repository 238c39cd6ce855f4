// How a store is made, and how it gains rows that come from no other store.
#include "store/store.h"

#include <algorithm>

#include "store/feed.h"

namespace streameval {
namespace {

// From this many rows on, a plain accumulator's chunk goes straight to its summary. Fewer wait in the log for
// company, since a loop over a few rows waits out each cache miss.
constexpr size_t DIRECT_ROWS = 256;
// So does a chunk of this many values, if there is no histogram to miss the cache.
constexpr size_t DIRECT_VALUES = 8192;
// Room that a chunk needed only in case memory ran out is given back past this many rows.
constexpr size_t SPARE_ROWS = 1 << 17;
// Adding this many rows to a summary takes longer than merging their own summary into it.
constexpr size_t ROWS_WORTH_A_MERGE = 1 << 17;

}  // namespace

Store::Store(std::shared_ptr<const Recipe> recipe, bool is_keyed, bool is_timed, bool is_clustered, Budget budget)
    : directory(is_timed, is_clustered),
      recipe_(std::move(recipe)),
      is_keyed_(is_keyed),
      logs_{Log{Table(*recipe_, recipe_->loop), {}}, Log{Table(*recipe_, Loop::LABELS), {}}},
      shards_(std::make_shared<std::vector<Shard>>(1)) {
  if (has_one_cell()) {
    const int64_t unread = 0;
    directory.key(&unread);
    admit(Limits(), false);
  }
  this->budget = budget;
}

Store Store::copy() {
  if (!is_settled_) {
    seal_shards();
    close_logs();
  }
  Store twin(recipe_, is_keyed_, directory.is_timed(), directory.is_clustered(), budget);
  twin.directory = directory;
  twin.total = total;
  twin.expired = expired;
  twin.expired_cells = expired_cells;
  twin.newest = newest;
  twin.horizon = horizon;
  twin.counts_ = counts_;
  twin.backlog_ = backlog_;
  twin.backlog_bytes_ = backlog_bytes_;
  *twin.shards_ = *shards_;
  twin.compacted_ = compacted_;
  twin.is_settled_ = is_settled_;
  twin.unsettled_bytes_ = unsettled_bytes_;
  if (whole_) twin.whole_ = std::make_unique<Store>(whole_->copy());
  return twin;
}

Store Store::of_chunk(const Rows& rows, const Places& places, bool summarises) const {
  Store chunk(recipe_, is_keyed_, directory.is_timed(), directory.is_clustered());
  chunk.is_chunk_ = true;
  Buffer<uint32_t> cells = places.list_cells(chunk.directory);
  const size_t size = chunk.directory.size();
  chunk.total = places.counts();
  chunk.counts_.reserve(size, chunk.total.skipped > 0);
  chunk.counts_.resize(size);
  // Only the cells of the used rows are kept, as in `rows`.
  for (size_t row = 0, next = 0, used = 0; places.fates && row < places.size; ++row) {
    const uint8_t fate = places.fates[row];
    if (fate == USED) {
      cells[used++] = cells[next++];
    } else if (fate != MASKED) {
      chunk.counts_.add(cells[next++], Counts::of(fate));
    }
  }
  for (size_t row = 0; row < rows.size; ++row) chunk.counts_.add(cells[row], {1});

  // Each of the `ends` is the place for its cell's next row, until all are written.
  auto grouped = std::make_shared<Grouped>(Grouped{Table(*recipe_, rows.loop), LargeVector<size_t>(size)});
  for (size_t cell = 1; cell < size; ++cell)
    grouped->ends[cell] = grouped->ends[cell - 1] + chunk.counts_.used(cell - 1);
  grouped->table.reserve(rows.size, rows.weights.data);
  grouped->table.scatter(rows, cells.data(), grouped->ends.data());
  if (summarises) {
    grouped->offer_rows([&](size_t cell, size_t& start, size_t end) {
      if (end - start < ROWS_WORTH_A_MERGE) return;
      Summary summary(*recipe_);
      summary.open();
      feed(*recipe_, summary, grouped->table.rows(), start, end);
      chunk.restore_summary(cell, std::move(summary));
    });
  }
  chunk.shards_->front().restore(std::move(grouped));
  return chunk;
}

std::vector<uint32_t> Store::live_cells() const {
  std::vector<uint32_t> live;
  live.reserve(size());
  for (uint32_t cell = 0; cell < size(); ++cell) {
    if (counts(cell).seen()) live.push_back(cell);
  }
  return live;
}

void Store::prefetch_cell(size_t cell) const {
  counts_.prefetch_cell(cell);
  const Grouped* const grouped = shard_of(cell).raw(0).get();
  if (grouped && slot_of(cell) < grouped->ends.size()) prefetch(&grouped->ends[slot_of(cell)]);
}

bool Store::has_raw_rows(size_t lane, bool with_weights) const {
  return std::any_of(shards_->begin(), shards_->end(), [&](const Shard& shard) {
    return shard.raw(lane) && shard.raw(lane)->table.size() && (!with_weights || shard.raw(lane)->table.has_weights());
  });
}

void Store::Log::reserve(const Rows& more) {
  cells.reserve(rows.size() + more.size);
  rows.reserve(more.size, more.weights.data);
}

void Store::Log::append(uint32_t cell, const Rows& more, size_t start) noexcept {
  std::fill_n(cells.data() + rows.size(), more.size - start, cell);
  rows.append(more, start, more.size - start);
}

void Store::add(const Rows& rows, const Counts& counts) {
  Log& log = logs_[lane_of(rows.loop)];
  log.reserve(rows);
  counts_.reserve(1, counts.skipped > 0);
  count(0, counts);
  const size_t fed = feed_at_once(rows);
  log.append(0, rows, fed);
  if (fed > SPARE_ROWS) {
    log.rows.shrink(log.rows.size());
    log.cells.shrink(log.rows.size());
  }
  start_compaction_if_due();
  finish_compaction();
}

// Returns how many of the rows went in. If memory runs out the others join the log, which has room for them.
size_t Store::feed_at_once(const Rows& rows) noexcept {
  const bool is_wide =
      rows.loop != Loop::LABELS && recipe_->histograms == 0 && rows.size * recipe_->width >= DIRECT_VALUES;
  size_t fed = 0;
  try {
    if (rows.size >= DIRECT_ROWS || is_wide) feed(*recipe_, only_summary(), rows, fed, rows.size);
  } catch (const std::bad_alloc&) {
  }
  return fed;
}

Summary& Store::only_summary() {
  finish_compaction();
  is_settled_ = false;
  return shards_->front().own_summary(*recipe_, 0, fitting_limits().of(0));
}

bool Store::add_pairs(const std::vector<Pairs::Entry>& pairs, const Counts& counts) {
  finish_compaction();
  if (pairs.empty() || (summary(0) && summary(0)->weighted)) return false;
  counts_.reserve(1, counts.skipped > 0);
  Summary& own = only_summary();
  own.pairs.reserve(pairs.size());
  for (const Pairs::Entry& pair : pairs) own.pairs.add(pair);
  if (own.has_probabilities()) own.void_probabilities();
  count(0, counts);
  return true;
}

bool Store::add_row(const Rows& row, int64_t pane, const std::vector<KeyColumn>& keys, const Limits& limits) {
  const size_t lane = lane_of(row.loop);
  logs_[lane].reserve(row);
  if (whole_) whole_->logs_[lane].reserve(row);
  const Directory::Rollback rollback(directory);
  directory.set_key_columns(keys.size());
  int64_t tokens[MAX_KEYS_OF_A_ROW];
  for (size_t c = 0; c < keys.size(); ++c) tokens[c] = keys[c].token(0, directory.vocabulary);
  const uint32_t cell = directory.cell(pane, directory.key(tokens), 0);
  if (!admit(limits, false)) return false;
  count(cell, {1});
  logs_[lane].append(cell, row, 0);
  if (whole_) {
    whole_->count(0, {1});
    whole_->logs_[lane].append(0, row, 0);
  }
  start_compaction_if_due();
  finish_compaction();
  return true;
}

// The last step of a change that can fail.
bool Store::admit(const Limits& limits, bool with_skips) {
  counts_.reserve(directory.size(), with_skips);
  if (!directory.admit(limits.expiring, limits.max_keys)) return false;
  counts_.resize(directory.size());
  for (const uint32_t cell : limits.expiring) {
    const Counts gone = counts(cell);
    expired += gone.seen();
    total = {total.used - gone.used, total.skipped - gone.skipped, total.unscored - gone.unscored,
             total.blank - gone.blank, total.ungraded - gone.ungraded};
    counts_.clear(cell);
  }
  expired_cells += limits.expiring.size();
  newest = limits.newest;
  horizon = limits.horizon;
  budget = limits.budget;
  if (!may_have_whole(limits)) whole_.reset();
  return true;
}

// A summary cannot give rows back, so there is no whole where they expire.
bool Store::may_have_whole(const Limits& limits) const {
  return !has_one_cell() && !limits.budget.is_for_each_pane && limits.horizon == NEVER;
}

void Store::count(uint32_t cell, const Counts& counts) noexcept {
  is_settled_ = false;
  if (cell == NO_NUMBER) {
    expired += counts.seen();
  } else {
    counts_.add(cell, counts);
    total += counts;
  }
}

void Store::restore(uint32_t cell, Counts counts, Summary summary) {
  admit(present_limits(), counts.skipped > 0 || counts.unscored > 0);
  counts_.add(cell, counts);
  total += counts;
  shards_->resize(std::min(size(), SHARDS));
  if (counts.used) restore_summary(cell, std::move(summary));
}

void Store::restore_summary(size_t cell, Summary summary) {
  summary.seal();
  compacted_.add(Shard::Size::of(summary));
  (*shards_)[home(cell).shard].restore(slot_of(cell), std::move(summary));
}

Store& Store::restore_whole() {
  whole_ = std::make_unique<Store>(recipe_, false, false, false);
  return *whole_;
}

}  // namespace streameval
