#include "store/shard.h"

#include <algorithm>

#include "store/feed.h"

namespace streameval {
namespace {

// What a summary takes for each of its sums, with the allocator's own share.
constexpr size_t BYTES_PER_SUM = 64;
// Below this many rows, the time to keep a summary is worth more than the memory that it would save.
constexpr size_t MIN_SUMMARISED_ROWS = 256;
// That does not hold of rows so wide that fewer of them take this much.
constexpr size_t MAX_BYTES_OF_FEW_ROWS = 256 << 10;

// Whether a summary of these rows would take less memory than they do.
bool is_worth_a_summary(const Recipe& recipe, const Table& table, size_t start, size_t end) {
  const size_t raw = (end - start) * table.row_bytes();
  const size_t layers = recipe.histograms * recipe.focus.layers();
  const size_t fixed = sizeof(Summary) + recipe.sums * BYTES_PER_SUM + layers * sizeof(Histogram);
  const bool are_few = end - start < MIN_SUMMARISED_ROWS && raw <= MAX_BYTES_OF_FEW_ROWS;
  if (are_few || raw <= fixed) return false;
  // A summary grows by a bucket in each histogram, or by one pair of classes, for each distinct row.
  const bool is_labels = table.loop() == Loop::LABELS;
  const size_t per_distinct = is_labels ? sizeof(Pairs::Entry) : recipe.histograms * sizeof(Bucket);
  if (per_distinct == 0) return true;
  const size_t affordable = (raw - fixed) / per_distinct;
  if (!is_labels && affordable >= recipe.resolution->max_buckets) return true;
  return !table.has_distinct(start, end, affordable);
}

}  // namespace

template <class Visit>
void Shard::each_waiting(Visit visit) const {
  for (const auto& segments : waiting_) {
    for (const auto& segment : *segments) visit(*segment);
  }
}

// Each step leaves every row in exactly one place.
class Shard::Compaction {
 public:
  Compaction(Shard& shard, size_t number, const Orders& orders)
      : shard_(shard), number_(number), orders_(orders), recipe_(*orders.recipe), slots_(orders.cells[number].size()) {}

  void run() {
    take_segments();
    finish_merges();
    apply_budget();
    bool are_within_budget = true;
    for (const auto& grouped : regrouped_) {
      if (grouped) summarise_large_cells(*grouped);
      are_within_budget &= !has_rows(grouped.get(), &Orders::Cell::is_over_budget);
    }
    // Rows that found no memory in a summary would be read more finely than the same cell is stored.
    if (!are_within_budget) throw std::bad_alloc();
  }

 private:
  const Orders::Cell& cell(size_t slot) const { return orders_.cells[number_][slot]; }

  size_t max_buckets(size_t slot) const {
    return cell(slot).limit_bits ? size_t{1} << cell(slot).limit_bits : recipe_.resolution->max_buckets;
  }

  Summary& own_summary(size_t slot) { return shard_.own_summary(recipe_, slot, max_buckets(slot)); }

  // A store may have many summaries, so between compactions each takes little room.
  void put_away(Summary& summary, size_t slot) const {
    cell(slot).is_over_budget ? summary.shrink() : summary.close_sums();
  }

  // Of the cells that have not expired: calls visit(run, its table, its slot). It asks for their rows in good time.
  template <class Visit>
  void each_run(size_t lane, bool reads_rows, Visit visit) const {
    shard_.each_waiting([&](const Segment& segment) {
      const std::vector<Segment::Run>& runs = segment.share_of(number_).runs;
      for (size_t i = 0; i < runs.size(); ++i) {
        if (reads_rows && i + AHEAD < runs.size())
          segment.table_of(runs[i + AHEAD])->prefetch_row(runs[i + AHEAD].start());
        const Segment::Run& run = runs[i];
        const Table& table = *segment.table_of(run);
        if (lane_of(table.loop()) == lane && !cell(run.slot).has_expired) visit(run, table, run.slot);
      }
    });
  }

  // Finds all the memory first, so the segments are taken whole or not at all.
  void take_segments() {
    std::vector<Segment::Merge> merges = shard_.merges_;
    shard_.each_waiting([&](const Segment& segment) {
      const std::vector<Segment::Merge>& own = segment.share_of(number_).merges;
      merges.insert(merges.end(), own.begin(), own.end());
    });
    for (size_t lane = 0; lane < LANES; ++lane) regrouped_[lane] = room_to_regroup(lane);

    shard_.merges_ = std::move(merges);
    for (size_t lane = 0; lane < LANES; ++lane) {
      if (!regrouped_[lane]) continue;
      regroup(lane, *regrouped_[lane]);
      shard_.raw_[lane] = regrouped_[lane];
    }
    shard_.waiting_.clear();
  }

  // An empty table with room for the lane's old and new rows. Its `ends` count each slot's new ones.
  // Null if the old rows can stay as they are.
  std::shared_ptr<Grouped> room_to_regroup(size_t lane) const {
    const Grouped* const old = shard_.raw_[lane].get();
    LargeVector<size_t> counts;
    size_t rows = old ? old->table.size() : 0;
    bool has_weights = old && old->table.has_weights();
    each_run(lane, false, [&](const Segment::Run& run, const Table& table, size_t slot) {
      if (counts.empty()) counts.resize(slots_);
      counts[slot] += run.rows;
      rows += run.rows;
      has_weights |= table.has_weights();
    });
    const bool must_lose_rows =
        has_rows(old, &Orders::Cell::is_over_budget) || has_rows(old, &Orders::Cell::has_expired);
    if (counts.empty() && !must_lose_rows) return nullptr;
    counts.resize(slots_);
    const Loop loop = lane == lane_of(Loop::LABELS) ? Loop::LABELS : recipe_.loop;
    auto grouped = std::make_shared<Grouped>(Grouped{Table(recipe_, loop), std::move(counts)});
    grouped->table.reserve(rows, has_weights);
    return grouped;
  }

  // Expired cells lose their rows here.
  void regroup(size_t lane, Grouped& grouped) noexcept {
    const Grouped* const old = shard_.raw_[lane].get();
    Table& table = grouped.table;
    size_t rows = 0;
    // Each of the `ends` becomes the place for its slot's next row.
    for (size_t slot = 0; slot < slots_; ++slot) {
      const size_t kept = old && !cell(slot).has_expired ? old->end_of(slot) - old->start_of(slot) : 0;
      if (kept) table.write(rows, old->table, old->start_of(slot), kept);
      rows += kept + std::exchange(grouped.ends[slot], rows + kept);
    }
    // A store of one cell is spared the copy, as long as that lets no row overtake another.
    const bool may_feed = orders_.has_one_cell && shard_.merges_.empty();
    each_run(lane, true, [&](const Segment::Run& run, const Table& from, size_t slot) {
      size_t start = run.start(), &next = grouped.ends[slot];
      const size_t end = run.end();
      if (may_feed && next == 0 && run.rows >= BLOCK) try_to_feed(slot, from, start, end);
      table.write(next, from, start, end - start);
      next += end - start;
    });
    table.resize(grouped.ends.back());
  }

  // Moves `start` past the rows for which the summary had memory. The others simply stay raw.
  void try_to_feed(size_t slot, const Table& table, size_t& start, size_t end) noexcept try {
    Summary& summary = own_summary(slot);
    feed(recipe_, summary, table.rows(), start, end);
    if (!orders_.has_one_cell) put_away(summary, slot);
  } catch (const std::bad_alloc&) {
  }

  // A cell's merges go into a copy of its summary, which then takes the place of them all.
  void finish_merges() {
    std::vector<Segment::Merge>& merges = shard_.merges_;
    if (merges.empty()) return;
    shard_.summaries_.resize(slots_);
    std::stable_sort(merges.begin(), merges.end(), [](const auto& a, const auto& b) { return a.slot < b.slot; });
    while (!merges.empty()) {
      const size_t slot = merges.back().slot;
      auto first = merges.end() - 1;
      while (first != merges.begin() && first[-1].slot == slot) --first;
      if (!cell(slot).has_expired) {
        auto next = first;
        std::shared_ptr<Summary> merged = shard_.summary(slot) ? shard_.summary(slot) : next++->summary;
        if (next != merges.end()) {
          merged = std::make_shared<Summary>(*merged);
          merged->open();
          merged->set_max_buckets(max_buckets(slot));
          for (; next != merges.end(); ++next) merged->merge(*next->summary, Ties::ALL);
          put_away(*merged, slot);
        }
        shard_.summaries_[slot] = std::move(merged);
      }
      merges.erase(first, merges.end());
    }
  }

  // Coarsening late gives the same buckets as coarsening early.
  void apply_budget() {
    for (size_t slot = 0; slot < shard_.summaries_.size(); ++slot) {
      std::shared_ptr<Summary>& summary = shard_.summaries_[slot];
      if (cell(slot).has_expired) summary.reset();
      if (summary && summary->may_exceed(max_buckets(slot))) own_summary(slot).shrink();
    }
  }

  // No other store shares these rows yet, so they may change.
  void summarise_large_cells(Grouped& grouped) noexcept {
    grouped.offer_rows([&](size_t slot, size_t& start, size_t end) {
      if (needs_summary(slot, grouped.table, start, end)) try_to_feed(slot, grouped.table, start, end);
    });
  }

  bool needs_summary(size_t slot, const Table& table, size_t start, size_t end) const noexcept try {
    const bool must = orders_.has_one_cell || shard_.summary(slot) || cell(slot).is_over_budget;
    return must || is_worth_a_summary(recipe_, table, start, end);
  } catch (const std::bad_alloc&) {
    return false;
  }

  // In a cell of which this holds.
  bool has_rows(const Grouped* grouped, bool Orders::Cell::* condition) const {
    for (size_t slot = 0; grouped && slot < grouped->ends.size(); ++slot) {
      if (grouped->start_of(slot) < grouped->end_of(slot) && cell(slot).*condition) return true;
    }
    return false;
  }

  Shard& shard_;
  size_t number_;
  const Orders& orders_;
  const Recipe& recipe_;
  size_t slots_;
  std::array<std::shared_ptr<Grouped>, LANES> regrouped_;
};

void Shard::compact(size_t number, const Orders& orders) {
  Compaction(*this, number, orders).run();
  if (orders.seals) seal();
  size_ = Size();
  for (const auto& grouped : raw_) size_.raw_bytes += grouped ? grouped->table.bytes() : 0;
  for (const auto& summary : summaries_) {
    if (summary) size_.add(Size::of(*summary));
  }
}

const std::shared_ptr<Summary>& Shard::summary(size_t slot) const {
  static const std::shared_ptr<Summary> none;
  return slot < summaries_.size() ? summaries_[slot] : none;
}

Summary& Shard::own_summary(const Recipe& recipe, size_t slot, size_t max_buckets) {
  if (slot >= summaries_.size()) summaries_.resize(slot + 1);
  std::shared_ptr<Summary>& summary = summaries_[slot];
  if (!summary) {
    summary = std::make_shared<Summary>(recipe);
  } else if (summary.use_count() > 1) {
    summary = std::make_shared<Summary>(*summary);
  }
  // Another thread may just have let go of it. Dropping a reference puts that thread's reads before our writes.
  std::shared_ptr<Summary>(summary).reset();
  summary->open();
  summary->set_max_buckets(max_buckets);
  return *summary;
}

void Shard::restore(size_t slot, Summary sealed) {
  size_.add(Size::of(sealed));
  if (slot >= summaries_.size()) summaries_.resize(slot + 1);
  summaries_[slot] = std::make_shared<Summary>(std::move(sealed));
}

void Shard::seal() {
  for (const auto& summary : summaries_) {
    if (summary) summary->seal();
  }
}

void Shard::add_all_to(Segment& all, size_t number) const {
  for (const auto& summary : summaries_) {
    if (summary) all.add_summary(0, summary);
  }
  for (const Segment::Merge& merge : merges_) all.add_summary(0, merge.summary);
  for (const auto& grouped : raw_) {
    if (grouped) all.add_rows(0, all.add_table({grouped, &grouped->table}), 0, grouped->table.size());
  }
  each_waiting([&](const Segment& segment) {
    for (const Segment::Merge& merge : segment.share_of(number).merges) all.add_summary(0, merge.summary);
    for (const Segment::Run& run : segment.share_of(number).runs) {
      all.add_rows(0, all.add_table(segment.table_of(run)), run.start(), run.end());
    }
  });
}

}  // namespace streameval
