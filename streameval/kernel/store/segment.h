// What one change brings to a store: raw rows and sealed summaries, which stay where they are, and the cell that each
// is for. Once it is sorted it never changes, so shards, threads and copies of the store all share it.
#pragma once

#include <memory>
#include <vector>

#include "store/summary.h"
#include "store/table.h"

namespace streameval {

// A cell belongs to the shard of its number's lowest bits, so cells that come together are spread evenly.
constexpr int SHARD_BITS = 6;
constexpr size_t SHARDS = 1 << SHARD_BITS;

class Segment {
 public:
  // Neighbouring rows of one table.
  struct Run {
    uint32_t cell;
    uint32_t rows;
    uint64_t start : 40, table : 24;
  };
  struct Merge {
    uint32_t cell;
    std::shared_ptr<Summary> summary;
  };
  template <class Item>
  struct Range {
    const Item *first, *last;

    const Item* begin() const { return first; }
    const Item* end() const { return last; }
  };

  // Returns the table's number, for `add_rows`.
  size_t add_table(std::shared_ptr<const Table> table);
  void add_rows(uint32_t cell, size_t table, size_t start, size_t end);
  void add_summary(uint32_t cell, std::shared_ptr<Summary> sealed) { merges_.push_back({cell, std::move(sealed)}); }
  // Adds all that a sorted segment has, for cell 0.
  void add_all(const Segment& other);
  void reserve_runs(size_t more) { reserve_more(runs_, more); }
  // Puts each shard's runs and merges together. Those of one cell keep their order.
  void sort();

  bool is_empty() const { return runs_.empty() && merges_.empty(); }
  // All the memory that it keeps in use, even in tables of which it needs only some rows.
  size_t bytes() const;

  // These need it sorted.
  Range<Run> runs_of(size_t shard) const;
  Range<Merge> merges_of(size_t shard) const;
  const std::shared_ptr<const Table>& table_of(const Run& run) const { return tables_[run.table]; }

 private:
  std::vector<std::shared_ptr<const Table>> tables_;
  LargeVector<Run> runs_;
  LargeVector<Merge> merges_;
  size_t rows_ = 0;
};

// In the order in which they came.
using Segments = std::vector<std::shared_ptr<const Segment>>;

}  // namespace streameval
