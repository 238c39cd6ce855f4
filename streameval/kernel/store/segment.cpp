#include "store/segment.h"

#include <algorithm>
#include <limits>

namespace streameval {
namespace {

constexpr size_t MAX_RUN_ROWS = std::numeric_limits<uint32_t>::max();
// What the allocator takes for a segment's, or a table's, few blocks.
constexpr size_t OVERHEAD_BYTES = 256;

}  // namespace

size_t Segment::add_table(std::shared_ptr<const Table> table) {
  if (tables_.size() == 1 << Run::TABLE_BITS) throw std::bad_alloc();
  if (tables_.empty() || tables_.back() != table) tables_.push_back(std::move(table));
  return tables_.size() - 1;
}

inline Segment::Share& Segment::share_for(size_t shard) {
  if (shard >= shares_.size()) shares_.resize(shard + 1);
  return shares_[shard];
}

const Segment::Share& Segment::share_of(size_t shard) const {
  static const Share nothing;
  return shard < shares_.size() ? shares_[shard] : nothing;
}

void Segment::add_rows(uint32_t cell, size_t table, size_t start, size_t end) {
  const Home home = home_of(cell);
  rows_ += end - start;
  while (start < end) {
    std::vector<Run>& runs = share_for(home.shard).runs;
    Run* last = runs.empty() ? nullptr : &runs.back();
    const bool goes_on = last && last->slot == home.slot && last->table() == table && last->end() == start;
    if (!goes_on || last->rows == MAX_RUN_ROWS) {
      last = &runs.emplace_back();
      last->slot = static_cast<uint32_t>(home.slot);
      last->start_and_table = uint64_t{start} << Run::TABLE_BITS | table;
    }
    const size_t rows = std::min(end - start, MAX_RUN_ROWS - last->rows);
    last->rows += static_cast<uint32_t>(rows);
    start += rows;
  }
}

void Segment::add_summary(uint32_t cell, std::shared_ptr<Summary> sealed) {
  const Home home = home_of(cell);
  share_for(home.shard).merges.push_back({home.slot, std::move(sealed)});
}

void Segment::add_all(const Segment& other) {
  size_t rows_in_tables = 0;
  for (const auto& table : other.tables_) rows_in_tables += table->size();
  // A chunk's many short runs make up its one table.
  const bool has_whole_tables = rows_in_tables == other.rows_;
  for (const auto& table : other.tables_) {
    if (has_whole_tables) add_rows(0, add_table(table), 0, table->size());
  }
  for (const Share& share : other.shares_) {
    for (const Merge& merge : share.merges) add_summary(0, merge.summary);
    if (has_whole_tables) continue;
    for (const Run& run : share.runs) add_rows(0, add_table(other.table_of(run)), run.start(), run.end());
  }
}

void Segment::expect_runs(size_t count) {
  const size_t each = count / SHARDS;
  for (size_t shard = 0; each > 0 && shard < SHARDS; ++shard) reserve_more(share_for(shard).runs, each + each / 16);
}

size_t Segment::bytes() const {
  size_t total = OVERHEAD_BYTES;
  for (const auto& table : tables_) total += OVERHEAD_BYTES + table->bytes();
  for (const Share& share : shares_) {
    total += sizeof(Share) + share.runs.size() * sizeof(Run);
    for (const Merge& merge : share.merges) total += merge.summary->bytes();
  }
  return total;
}

}  // namespace streameval
