// Keeps a store's histograms within its budget. Coarsening late gives the same buckets as coarsening early.
#include <algorithm>

#include "store/reader.h"
#include "store/store.h"

namespace streameval {

bool Store::is_over_budget(size_t cell) const {
  if (!bucket_limits_.binds()) return false;
  const size_t limit = max_buckets(cell);
  return limit < recipe_->resolution->max_buckets && counts(cell).used > limit;
}

BucketLimits Store::fitting_limits() const {
  BucketLimits::Tally tally(*recipe_, budget);
  if (budget.can_bind(*recipe_, total.used)) {
    for (size_t cell = 0; cell < size(); ++cell) tally.add(directory.pane_of(cell), counts(cell).used);
  }
  return tally.limits();
}

// The log must be empty, and no merge may be pending.
void Store::apply_budget() {
  BucketLimits limits = fitting_limits();
  if (limits.binds() && !whole_ && may_have_whole(present_limits())) whole_ = merged_cells();
  bucket_limits_ = std::move(limits);
  size_t replaced_bytes = 0;
  for (size_t cell = 0; bucket_limits_.binds() && cell < size(); ++cell) {
    if (!summary(cell) || !summary(cell)->may_exceed(max_buckets(cell))) continue;
    replaced_bytes += summary(cell)->bytes();
    own_summary(cell).shrink();
    if (replaced_bytes > WORTH_RELEASING) {
      release_free_memory();
      replaced_bytes = 0;
    }
  }
}

// A store of one cell with the rows of all. It needs what `apply_budget` does, and copies no raw row.
std::unique_ptr<Store> Store::merged_cells() {
  for (const Cell& cell : cells_) {
    if (cell.summary) cell.summary->seal();
  }
  auto merged = std::make_unique<Store>(recipe_, false, false, false);
  const std::vector<uint32_t> live = live_cells();
  const std::vector<int64_t> members(live.begin(), live.end());
  const int64_t first = 0, last = static_cast<int64_t>(members.size());
  Reader(*this).read({members.data(), &first, &last, 1},
                     [&](const Counts& counts, const Summary& summary) { merged->restore(0, counts, summary); });
  return merged;
}

bool Store::has_raw_rows_over_budget(const Lane& lane) const {
  if (!bucket_limits_.binds() || !lane.grouped) return false;
  for (size_t cell = 0; cell < lane.grouped->ends.size(); ++cell) {
    if (lane.grouped->start_of(cell) < lane.grouped->end_of(cell) && is_over_budget(cell)) return true;
  }
  return false;
}

}  // namespace streameval
