// The rows of some of a store's cells, which one thread at a time compacts. Each cell has a slot here.
//
// A small cell keeps its rows raw, and one whose summary would be smaller gets a summary. Compaction only moves rows
// from place to place, so it may stop anywhere for lack of memory, and lose none.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "store/segment.h"

namespace streameval {

// Multiclass rows come as probabilities or as labels, and each form has a lane of its own.
constexpr size_t LANES = 2;
inline size_t lane_of(Loop loop) { return loop == Loop::LABELS; }

// The raw rows of one lane, slot after slot. Stores and segments share it, so it never changes once it is made.
struct Grouped {
  Table table;
  LargeVector<size_t> ends;

  // Cells that came later have no rows here.
  size_t start_of(size_t slot) const { return slot == 0 || slot >= ends.size() ? 0 : ends[slot - 1]; }
  size_t end_of(size_t slot) const { return slot < ends.size() ? ends[slot] : 0; }

  // While it is being made: calls take(slot, start, end) for each slot that has rows, and drops those that it moves
  // `start` past.
  template <class Take>
  void offer_rows(Take take) {
    size_t start = 0, kept = 0;
    for (size_t slot = 0; slot < ends.size(); ++slot) {
      const size_t end = ends[slot];
      if (start < end) take(slot, start, end);
      if (kept != start) table.write(kept, table, start, end - start);
      ends[slot] = kept += end - start;
      start = end;
    }
    table.resize(kept);
    table.shrink(kept);
  }
};

// A copy of what a compaction must know of the store, taken when it begins, since the store may change meanwhile.
struct Orders {
  struct Cell {
    bool has_expired;
    // The budget has lowered its limit on buckets, and it has more rows than that.
    bool is_over_budget;
    // A lowered limit is 2 to this power. Otherwise this is 0.
    uint8_t limit_bits;
  };

  std::shared_ptr<const Recipe> recipe;
  // By shard and slot.
  std::vector<std::vector<Cell>> cells;
  bool has_one_cell;
  // The store is about to be read.
  bool seals;
};

class Shard {
 public:
  // As of the last compaction.
  struct Size {
    size_t raw_bytes = 0;
    size_t summary_bytes = 0;
    // Known only once it is sealed: a budget has coarsened some cell.
    bool is_coarsened = false;

    static Size of(const Summary& summary) { return {0, summary.bytes(), summary.lowered_limit() > 0}; }
    void add(const Size& other) {
      raw_bytes += other.raw_bytes;
      summary_bytes += other.summary_bytes;
      is_coarsened |= other.is_coarsened;
    }
  };

  const std::shared_ptr<Summary>& summary(size_t slot) const;
  const std::shared_ptr<const Grouped>& raw(size_t lane) const { return raw_[lane]; }
  const Size& size() const { return size_; }

  // The slot's summary, open, within this limit, and shared with no other store.
  Summary& own_summary(const Recipe& recipe, size_t slot, size_t max_buckets);
  // Both are for a new store. The slot must have no summary yet, and the lane no rows.
  void restore(size_t slot, Summary sealed);
  void restore(std::shared_ptr<const Grouped> raw) { raw_[lane_of(raw->table.loop())] = std::move(raw); }
  // Stores may then share the summaries.
  void seal();

  // `receive` cannot throw after `make_room`.
  void make_room() { reserve_more(waiting_, 1); }
  void receive(std::shared_ptr<const Segments> segments) noexcept { waiting_.push_back(std::move(segments)); }
  // Takes in this shard's part of the segments that it has received, and keeps every cell within the budget.
  void compact(size_t number, const Orders& orders);
  // Adds all that a sealed shard holds, for cell 0.
  void add_all_to(Segment& segment, size_t number) const;

 private:
  class Compaction;

  template <class Visit>
  void each_waiting(Visit visit) const;

  std::vector<std::shared_ptr<const Segments>> waiting_;
  std::vector<Segment::Merge> merges_;
  // As long as it takes to hold the last one.
  std::vector<std::shared_ptr<Summary>> summaries_;
  std::array<std::shared_ptr<const Grouped>, LANES> raw_;
  Size size_;
};

}  // namespace streameval
