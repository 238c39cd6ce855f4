#include "store/segment.h"

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>

namespace streameval {
namespace {

constexpr size_t MAX_RUN_ROWS = std::numeric_limits<uint32_t>::max(), MAX_TABLES = 1 << 24;
// What the allocator takes for a segment's, or a table's, few blocks.
constexpr size_t OVERHEAD_BYTES = 256;

template <class Item>
void sort_by_shard(LargeVector<Item>& items) {
  if (items.size() < 2) return;
  std::array<size_t, SHARDS> next{};
  for (const Item& item : items) ++next[item.cell % SHARDS];
  std::exclusive_scan(next.begin(), next.end(), next.begin(), size_t{0});
  LargeVector<Item> sorted(items.size());
  for (Item& item : items) sorted[next[item.cell % SHARDS]++] = std::move(item);
  items = std::move(sorted);
}

template <class Item>
Segment::Range<Item> of_shard(const LargeVector<Item>& sorted, size_t shard) {
  const auto start_of = [&](size_t wanted) {
    const auto is_before = [=](const Item& item) { return item.cell % SHARDS < wanted; };
    return std::partition_point(sorted.data(), sorted.data() + sorted.size(), is_before);
  };
  return {start_of(shard), start_of(shard + 1)};
}

}  // namespace

size_t Segment::add_table(std::shared_ptr<const Table> table) {
  if (tables_.size() == MAX_TABLES) throw std::bad_alloc();
  if (tables_.empty() || tables_.back() != table) tables_.push_back(std::move(table));
  return tables_.size() - 1;
}

void Segment::add_rows(uint32_t cell, size_t table, size_t start, size_t end) {
  while (start < end) {
    Run* last = runs_.empty() ? nullptr : &runs_.back();
    const bool goes_on = last && last->cell == cell && last->table == table && last->start + last->rows == start;
    if (!goes_on || last->rows == MAX_RUN_ROWS) last = &runs_.emplace_back(Run{cell, 0, start, table});
    const size_t rows = std::min(end - start, MAX_RUN_ROWS - last->rows);
    last->rows += static_cast<uint32_t>(rows);
    rows_ += rows;
    start += rows;
  }
}

void Segment::add_all(const Segment& other) {
  for (const Merge& merge : other.merges_) add_summary(0, merge.summary);
  size_t rows_in_tables = 0;
  for (const auto& table : other.tables_) rows_in_tables += table->size();
  if (rows_in_tables == other.rows_) {
    for (const auto& table : other.tables_) add_rows(0, add_table(table), 0, table->size());
  } else {
    for (const Run& run : other.runs_) add_rows(0, add_table(other.table_of(run)), run.start, run.start + run.rows);
  }
}

void Segment::sort() {
  sort_by_shard(runs_);
  sort_by_shard(merges_);
}

size_t Segment::bytes() const {
  size_t total = OVERHEAD_BYTES + runs_.size() * sizeof(Run);
  for (const auto& table : tables_) total += OVERHEAD_BYTES + table->bytes();
  for (const Merge& merge : merges_) total += merge.summary->bytes();
  return total;
}

Segment::Range<Segment::Run> Segment::runs_of(size_t shard) const { return of_shard(runs_, shard); }

Segment::Range<Segment::Merge> Segment::merges_of(size_t shard) const { return of_shard(merges_, shard); }

}  // namespace streameval
