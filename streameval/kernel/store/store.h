// The rows of an accumulator's cells. A plain accumulator has one cell.
//
// Threads share the work of adding a chunk, which has three steps. Only the second needs the accumulator's lock.
//   1. `of_chunk` sorts its rows by cell, into a store of their own.
//   2. `merge` looks up each of those cells here, checks the limits, and appends one segment to the backlog.
//   3. Once the backlog has grown, a compaction deals it to the shards. Any thread may help, a shard at a time.
//
// A change is all or nothing. It gets all the memory that it needs before it changes anything, which is easy, since
// it only appends. While a compaction runs, the shards are its own, and all else here may go on changing.
//
// Compaction also coarsens the histograms to fit a budget. Just before it first does so, all the cells are merged into
// one more summary, the whole, which every later row joins too. So the figure for all rows keeps its full resolution.
#pragma once

#include <array>
#include <limits>
#include <memory>
#include <vector>

#include "store/budget.h"
#include "store/places.h"
#include "store/shard.h"
#include "store/tasks.h"

namespace streameval {

// Before any time that a row can have.
constexpr int64_t NEVER = -(int64_t{1} << 62);
// The pane of the rows that have no time. It comes after every other, so it never expires.
constexpr int64_t NO_TIME = -NEVER;
// In a stored state, the whole takes this place among the panes.
constexpr int64_t WHOLE = NO_TIME + 1;

// What holds once a change is made.
struct Limits {
  // The time of the newest used row, and the start of the oldest pane that is kept.
  int64_t newest = NEVER;
  int64_t horizon = NEVER;
  // The cells that now lie before the horizon.
  std::vector<uint32_t> expiring;
  size_t max_keys = std::numeric_limits<size_t>::max();
  Budget budget = {};
};

// One cell's raw rows. If it has none, there may be no table either.
struct RawRows {
  const Table* table;
  size_t start;
  size_t end;

  size_t size() const { return end - start; }
};

class Store {
 public:
  // A settled store, and which of its cells are meant.
  struct Part {
    const Store* store;
    std::vector<uint32_t> cells;
    // Cells that become alike are joined. Their keys keep only these columns, and each moves to its one of these
    // panes. Where either is empty, that stays as it is.
    std::vector<size_t> key_columns = {};
    std::vector<int64_t> panes = {};

    // The store's whole, if it has one and these cells hold all its used rows.
    const Store* whole() const;
  };

  // The most key columns that `add_row` takes.
  static constexpr size_t MAX_KEYS_OF_A_ROW = 8;

  Store(std::shared_ptr<const Recipe> recipe, bool is_keyed, bool is_timed, bool is_clustered, Budget budget = {});
  // Shares the backlog, the summaries and the raw rows, until either store changes them.
  Store copy();
  // A store that is only for merging into this one. `rows` are the used rows of `places`. It reads nothing here that
  // can change, so it needs no lock. If it `summarises`, a cell with very many of the rows gets a summary of them.
  Store of_chunk(const Rows& rows, const Places& places, bool summarises) const;

  // Returns false, changing nothing, if there would be too many keys. It may start a compaction.
  // A store without keys, time or clusters joins the cells that differ only in those.
  bool merge(const std::vector<Part>& parts, const Limits& limits);
  // The next three need no sorting, and they finish any compaction that they start.
  // For one cell: `rows` are the used ones of those counted.
  void add(const Rows& rows, const Counts& counts);
  // For one cell: adds unweighted rows of classes as the count of each pair. Returns false, changing nothing, if the
  // cell has weights, to which a count would not add as its rows do one by one.
  bool add_pairs(const std::vector<Pairs::Entry>& pairs, const Counts& counts);
  // One used row without a cluster, in a pane that is kept. Returns false as `merge` does.
  bool add_row(const Rows& row, int64_t pane, const std::vector<KeyColumn>& keys, const Limits& limits);
  // For loading: adds counts to a cell, and if they have used rows, its first summary. After an error the store is of
  // no more use.
  void restore(uint32_t cell, Counts counts, Summary summary);
  // For loading: the store of one cell that the whole is to be restored into.
  Store& restore_whole();

  // The compaction that has been started, or null. A thread needs no lock to help with it.
  const std::shared_ptr<Tasks>& compaction() const { return compaction_; }
  // Since the store was last settled, a writer has had to wait for a compaction. Rows in order of time can cause that,
  // by all going to a few shards. Writers should then summarise their chunks: that is more work, but they share it.
  bool is_behind() const { return is_behind_; }
  void finish_compaction(size_t threads = 1) noexcept;
  // Compacts all the rows, and seals every summary. Reading needs this first, and may then go on in many threads.
  void settle(size_t threads);
  bool is_settled() const { return is_settled_; }

  Limits present_limits() const { return {newest, horizon, {}, std::numeric_limits<size_t>::max(), budget}; }
  const Recipe& recipe() const { return *recipe_; }
  bool is_keyed() const { return is_keyed_; }
  bool has_one_cell() const { return !is_keyed_ && !directory.numbers_cells(); }
  size_t size() const { return counts_.size(); }
  // A cell that has expired has no rows, and keeps its number.
  Counts counts(size_t cell) const { return counts_[cell]; }
  std::vector<uint32_t> live_cells() const;
  // A store of one cell with all the rows. It is null until the budget binds, and where rows expire.
  Store* whole() const { return whole_.get(); }

  // These need it settled.
  const Summary* summary(size_t cell) const { return shard_of(cell).summary(slot_of(cell)).get(); }
  RawRows raw(size_t cell, size_t lane) const {
    const Grouped* const grouped = shard_of(cell).raw(lane).get();
    if (!grouped) return {};
    return {&grouped->table, grouped->start_of(slot_of(cell)), grouped->end_of(slot_of(cell))};
  }
  // Asks for the memory that `counts` and `raw` will read.
  void prefetch_cell(size_t cell) const;
  bool has_summaries() const { return compacted_.summary_bytes > 0; }
  bool has_raw_rows(size_t lane, bool with_weights) const;
  // A budget has coarsened some cell.
  bool is_coarsened() const { return compacted_.is_coarsened; }
  size_t bytes() const { return compacted_.raw_bytes + compacted_.summary_bytes; }

  Directory directory;
  // The rows of the cells that have not expired, and those of the others.
  Counts total;
  uint64_t expired = 0;
  size_t expired_cells = 0;
  int64_t newest = NEVER;
  int64_t horizon = NEVER;
  Budget budget;

 private:
  // Rows that come a few at a time wait here for company, until they make a segment together.
  struct Log {
    Table rows;
    Buffer<uint32_t> cells;

    void reserve(const Rows& more);
    void append(uint32_t cell, const Rows& more, size_t start) noexcept;
  };
  // A part, and the cell here for each of its cells. That is NO_NUMBER for one that is too old.
  struct Transfer {
    const Part* part;
    std::vector<uint32_t> targets;
  };
  // What a merge is to add, for which all memory has been found.
  struct Plan {
    std::vector<Transfer> transfers;
    std::shared_ptr<const Segment> segment;
  };

  Home home(size_t cell) const { return is_chunk_ ? Home{0, cell} : home_of(cell); }
  const Shard& shard_of(size_t cell) const { return (*shards_)[home(cell).shard]; }
  size_t slot_of(size_t cell) const { return home(cell).slot; }
  Summary& only_summary();
  void restore_summary(size_t cell, Summary summary);
  size_t feed_at_once(const Rows& rows) noexcept;
  bool admit(const Limits& limits, bool with_skips);
  bool may_have_whole(const Limits& limits) const;
  void count(uint32_t cell, const Counts& counts) noexcept;

  // These are in merging.cpp.
  std::vector<uint32_t> find_cells(const Part& part, int64_t horizon);
  Plan plan(const std::vector<Part>& parts, int64_t horizon);
  void add_contents(Segment& segment, const Transfer& transfer) const;
  void carry_out(Plan plan) noexcept;

  // These are in compaction.cpp.
  void close_logs();
  void append(std::shared_ptr<const Segment> segment) noexcept;
  bool is_compaction_due(size_t further_bytes) const;
  void start_compaction_if_due() noexcept;
  void start_compaction(bool seals);
  void hand_over(Tasks& tasks, const BucketLimits& limits, bool seals);
  void measure_shards();
  void seal_shards();
  BucketLimits fitting_limits() const;
  std::unique_ptr<Store> merged_cells();

  std::shared_ptr<const Recipe> recipe_;
  bool is_keyed_;
  CellCounts counts_;
  std::array<Log, LANES> logs_;
  Segments backlog_;
  size_t backlog_bytes_ = 0;
  // Each but the first is made once it has a cell. A chunk's store keeps all its cells in the first.
  std::shared_ptr<std::vector<Shard>> shards_;
  bool is_chunk_ = false;
  std::shared_ptr<Tasks> compaction_;
  // Of all the shards, as of the last compaction that was finished.
  Shard::Size compacted_;
  std::unique_ptr<Store> whole_;
  bool is_behind_ = false;
  bool is_settled_ = true;
  // What the backlog has taken in since the store was last settled.
  size_t unsettled_bytes_ = 0;
};

}  // namespace streameval
