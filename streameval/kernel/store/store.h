// The rows of an accumulator's cells. A plain accumulator has one cell.
//
// A cell's rows lie in up to three places. New ones join a log that all cells share. When that has grown, `compact`
// groups it by cell. A small cell then keeps its rows raw, and one whose summary would be smaller gets a summary.
//
// `add` and `merge` are all or nothing. They get all the memory that they need before they change anything, which
// is easy, since they only append. Compaction moves rows from place to place, so it may stop anywhere and lose none.
//
// Compaction also coarsens the histograms to fit a budget. Just before it first does so, it merges all the cells into
// one more summary, the whole, which every later row joins too. So the figure for all rows keeps its full resolution.
#pragma once

#include <array>
#include <limits>
#include <memory>
#include <vector>

#include "store/budget.h"
#include "store/directory.h"
#include "store/summary.h"
#include "store/table.h"

namespace streameval {

// Before any time that a row can have.
constexpr int64_t NEVER = -(int64_t{1} << 62);
// The pane of the rows that have no time. It comes after every other, so it never expires.
constexpr int64_t NO_TIME = -NEVER;
// In a stored state, the whole takes this place among the panes.
constexpr int64_t WHOLE = NO_TIME + 1;

// What becomes of a row of a chunk. An unscored row is skipped, for lack of a prediction. A blank one is unscored, and
// lacks another value too, such as its label. An ungraded one is skipped, and is the first row of a ranking's group
// that has no grade, so these count such groups. A chunk with a refused row never reaches a store.
enum Fate : uint8_t { USED, SKIPPED, UNSCORED, BLANK, MASKED, UNGRADED, REFUSED };

// The skipped rows include the unscored and the ungraded ones, and the unscored rows include the blank ones.
struct Counts {
  uint64_t used = 0;
  uint64_t skipped = 0;
  uint64_t unscored = 0;
  uint64_t blank = 0;
  uint64_t ungraded = 0;

  static Counts of(uint8_t fate, uint64_t rows = 1) {
    const bool is_skipped = fate != USED && fate != MASKED, is_unscored = fate == UNSCORED || fate == BLANK;
    return {rows * (fate == USED), rows * is_skipped, rows * is_unscored, rows * (fate == BLANK),
            rows * (fate == UNGRADED)};
  }

  uint64_t seen() const { return used + skipped; }
  bool operator==(const Counts& other) const {
    return std::tie(used, skipped, unscored, blank, ungraded) ==
           std::tie(other.used, other.skipped, other.unscored, other.blank, other.ungraded);
  }
  Counts& operator+=(const Counts& other) {
    used += other.used;
    skipped += other.skipped;
    unscored += other.unscored;
    blank += other.blank;
    ungraded += other.ungraded;
    return *this;
  }
};

// One key column of a chunk: integers, a text for each row, or codes that pick from texts.
struct KeyColumn {
  const int64_t* numbers = nullptr;
  // Text i runs from offsets[i] to offsets[i + 1] in `bytes`.
  const int64_t* offsets = nullptr;
  const char* bytes = nullptr;
  size_t texts = 0;
};

// Where each row of a chunk goes. Without `fates`, every row is used.
struct Places {
  size_t size = 0;
  const uint8_t* fates = nullptr;
  const int64_t* panes = nullptr;
  std::vector<KeyColumn> keys;
  KeyColumn clusters = {};

  Counts counts() const;
};

// How many of n rows have this fate.
size_t rows_with(Fate fate, const uint8_t* fates, size_t n);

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

// The raw rows of one loop, cell after cell. Copies of a store share it, so it never changes once it is made.
struct Grouped {
  Table table;
  LargeVector<size_t> ends;

  // Cells that came later have no rows here.
  size_t start_of(size_t cell) const { return cell == 0 || cell >= ends.size() ? 0 : ends[cell - 1]; }
  size_t end_of(size_t cell) const { return cell < ends.size() ? ends[cell] : 0; }
};

class Store {
 public:
  // A store, and which of its cells are meant.
  struct Part {
    Store* store;
    std::vector<uint32_t> cells;
    // Cells that become alike are joined. Their keys keep only these columns, and each moves to its one of these
    // panes. Where either is empty, that stays as it is.
    std::vector<size_t> key_columns = {};
    std::vector<int64_t> panes = {};

    // The store's whole, if it has one and these cells hold all its used rows.
    Store* whole() const;
  };
  // Multiclass rows come as probabilities or as labels, and each form has a lane of its own.
  static constexpr size_t LANES = 2;

  Store(std::shared_ptr<const Recipe> recipe, bool is_keyed, bool is_timed, bool is_clustered, Budget budget = {});
  // Shares the summaries and raw rows, until either store changes them.
  Store copy();

  // `rows` are the used rows of `places`. Returns false, changing nothing, if there would be too many keys.
  bool add(const Rows& rows, const Places& places, const Limits& limits);
  // For one cell: adds unweighted rows of classes as the count of each pair. Returns false, changing nothing, if the
  // cell has weights, to which a count would not add as its rows do one by one.
  bool add_pairs(const std::vector<Pairs::Entry>& pairs, const Counts& counts);
  // A store without keys, time or clusters joins the cells that differ only in those.
  bool merge(const std::vector<Part>& parts, const Limits& limits);
  // For loading: adds counts to a cell, and if they have used rows, its first summary. After an error the store is of
  // no more use.
  void restore(uint32_t cell, Counts counts, Summary summary);
  // For loading: the store of one cell that the whole is to be restored into.
  Store& restore_whole();

  // Empties the log, and seals every summary. Reading needs this first, and may then go on in many threads at once.
  void settle();
  bool is_settled() const { return is_settled_; }

  Limits present_limits() const { return {newest, horizon, {}, std::numeric_limits<size_t>::max(), budget}; }
  const Recipe& recipe() const { return *recipe_; }
  bool is_keyed() const { return is_keyed_; }
  bool has_one_cell() const { return !is_keyed_ && !directory.numbers_cells(); }
  size_t size() const { return cells_.size(); }
  // A cell that has expired has no rows, and keeps its number.
  const Counts& counts(size_t cell) const { return cells_[cell].counts; }
  const Summary* summary(size_t cell) const { return cells_[cell].summary.get(); }
  // Of a settled store.
  bool has_summaries() const { return summary_bytes_ > 0; }
  const Grouped* raw(size_t lane) const { return lanes_[lane].grouped.get(); }
  std::vector<uint32_t> live_cells() const;
  // Of a settled store: a budget has coarsened some cell.
  bool is_coarsened() const { return is_coarsened_; }
  // A store of one cell with all the rows. It is null until the budget binds, and where rows expire.
  Store* whole() const { return whole_.get(); }

  Directory directory;
  // The rows of the cells that have not expired, and those of the others.
  Counts total;
  uint64_t expired = 0;
  size_t expired_cells = 0;
  int64_t newest = NEVER;
  int64_t horizon = NEVER;
  Budget budget;

 private:
  struct Cell {
    Counts counts;
    std::shared_ptr<Summary> summary;
  };
  struct Lane {
    Table log;
    // Each logged row's cell, or NO_NUMBER if it was too old when it came.
    Buffer<uint32_t> cells;
    std::shared_ptr<const Grouped> grouped;

    void reserve(size_t more, bool with_weights);
  };
  // Another store's sealed summary, which waits to be merged into a cell's own.
  struct PendingMerge {
    uint32_t cell;
    std::shared_ptr<Summary> summary;
  };
  // A part, and for each cell of its store, the cell here. That is NO_NUMBER if the cell is not meant, or is too old.
  struct Transfer {
    Part part;
    std::vector<uint32_t> targets;

    // If all the used rows go to one cell, that cell can take the part's whole, which is finer than its cells.
    Transfer at_best_resolution() const;
  };
  // What a merge is to add, for which all memory has been found.
  struct Plan {
    // The counts come from the first, and the summaries and raw rows from the second.
    std::vector<Transfer> as_given;
    std::vector<Transfer> at_best_resolution;
  };
  class Rollback;

  Lane& lane_of(Loop loop) { return lanes_[loop == Loop::LABELS]; }
  void find_cells(const Places& places, int64_t horizon, uint32_t* cells);
  std::vector<uint32_t> find_cells(const Part& part, int64_t horizon);
  bool admit(const Limits& limits);
  void count(uint32_t cell, const Counts& counts) noexcept;
  size_t feed_at_once(const Rows& rows) noexcept;
  Plan plan(const std::vector<Part>& parts, int64_t horizon);
  void carry_out(const Plan& plan) noexcept;
  void append(const Transfer& transfer) noexcept;
  bool may_have_whole(const Limits& limits) const;

  // These are in compaction.cpp.
  void compact_if_due() noexcept;
  void compact();
  void finish_merges();
  std::shared_ptr<Grouped> regroup(Lane& lane);
  std::unique_ptr<Grouped> regrouped(const Lane& lane) const;
  void summarise_large_cells(Grouped& grouped) noexcept;
  bool is_worth_a_summary(const Table& table, size_t start, size_t end) const;
  Summary& own_summary(size_t cell);

  // These are in coarsening.cpp.
  // The most buckets that the budget leaves each of the cell's histograms, and whether it has more rows than that.
  size_t max_buckets(size_t cell) const { return bucket_limits_.of(directory.pane_of(cell)); }
  bool is_over_budget(size_t cell) const;
  BucketLimits fitting_limits() const;
  void apply_budget();
  std::unique_ptr<Store> merged_cells();
  bool has_raw_rows_over_budget(const Lane& lane) const;

  std::shared_ptr<const Recipe> recipe_;
  bool is_keyed_;
  LargeVector<Cell> cells_;
  std::array<Lane, LANES> lanes_;
  std::vector<PendingMerge> pending_merges_;
  size_t pending_bytes_ = 0;
  // As of the last compaction. They may have fallen since, which the next one will catch up with.
  BucketLimits bucket_limits_;
  std::unique_ptr<Store> whole_;
  // The memory that the raw rows and the summaries took after the last compaction.
  size_t raw_bytes_ = 0;
  size_t summary_bytes_ = 0;
  bool is_settled_ = true;
  bool is_coarsened_ = false;
};

}  // namespace streameval
