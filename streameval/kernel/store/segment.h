// What one change brings to a store: raw rows and sealed summaries, which stay where they are, and the cell that each
// is for. Once it is made it never changes, so shards, threads and copies of the store all share it.
#pragma once

#include <memory>
#include <vector>

#include "store/summary.h"
#include "store/table.h"

namespace streameval {

constexpr size_t SHARDS = 64;

// Where a cell's rows are kept.
struct Home {
  size_t shard;
  size_t slot;
};

// Cells are dealt to the shards in turn, so that the few that a chunk may have are spread evenly.
inline Home home_of(size_t cell) { return {cell % SHARDS, cell / SHARDS}; }

class Segment {
 public:
  // Neighbouring rows of one table.
  struct Run {
    static constexpr int TABLE_BITS = 24;

    uint32_t slot;
    uint32_t rows;
    uint64_t start_and_table;

    size_t start() const { return start_and_table >> TABLE_BITS; }
    size_t end() const { return start() + rows; }
    size_t table() const { return start_and_table % (1 << TABLE_BITS); }
  };
  struct Merge {
    size_t slot;
    std::shared_ptr<Summary> summary;
  };
  // What is for one shard, in the order in which it was added.
  struct Share {
    std::vector<Run> runs;
    std::vector<Merge> merges;
  };

  // Returns the table's number, for `add_rows`.
  size_t add_table(std::shared_ptr<const Table> table);
  void add_rows(uint32_t cell, size_t table, size_t start, size_t end);
  void add_summary(uint32_t cell, std::shared_ptr<Summary> sealed);
  // Adds all that another has, for cell 0.
  void add_all(const Segment& other);
  // About this many more runs are to come, spread over the shards.
  void expect_runs(size_t count);

  bool is_empty() const { return shares_.empty(); }
  // All the memory that it keeps in use, even in tables of which it needs only some rows.
  size_t bytes() const;
  const Share& share_of(size_t shard) const;
  const std::shared_ptr<const Table>& table_of(const Run& run) const { return tables_[run.table()]; }

 private:
  Share& share_for(size_t shard);

  std::vector<std::shared_ptr<const Table>> tables_;
  // As long as it takes to hold the last one.
  std::vector<Share> shares_;
  size_t rows_ = 0;
};

// In the order in which they came.
using Segments = std::vector<std::shared_ptr<const Segment>>;

}  // namespace streameval
