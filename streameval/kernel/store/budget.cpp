#include "store/budget.h"

#include <algorithm>

#include "bits.h"

namespace streameval {

bool Budget::can_bind(const Recipe& recipe, uint64_t rows) const {
  constexpr size_t ENDLESS = std::numeric_limits<size_t>::max();
  const size_t max_buckets = recipe.resolution->max_buckets;
  if (buckets == ENDLESS || max_buckets == ENDLESS || max_buckets <= BucketLimits::FLOOR) return false;
  return recipe.histograms > 0 && rows > buckets / recipe.histograms;
}

BucketLimits::Tally::Tally(const Recipe& recipe, Budget budget)
    : recipe_(recipe), budget_(budget), choices_(1 + bit_width((recipe.resolution->max_buckets - 1) / FLOOR)) {}

void BucketLimits::Tally::add(int64_t pane, uint64_t rows) {
  std::vector<uint64_t>& charges = charges_[budget_.is_for_each_pane ? pane : 0];
  charges.resize(choices_);
  for (size_t i = 0; i < choices_; ++i) charges[i] += std::min<uint64_t>(rows, choice(i));
}

BucketLimits BucketLimits::Tally::limits() const {
  BucketLimits limits(recipe_);
  limits.is_for_each_pane_ = budget_.is_for_each_pane;
  for (const auto& [pane, charges] : charges_) {
    size_t i = 0;
    while (i + 1 < choices_ && charges[i] > budget_.buckets / recipe_.histograms) ++i;
    if (i > 0) limits.lowered_[pane] = choice(i);
  }
  return limits;
}

size_t BucketLimits::Tally::choice(size_t i) const {
  return i == 0 ? recipe_.resolution->max_buckets : FLOOR << (choices_ - 1 - i);
}

size_t BucketLimits::of(int64_t pane) const {
  const auto found = lowered_.find(is_for_each_pane_ ? pane : 0);
  return found == lowered_.end() ? usual_ : found->second;
}

}  // namespace streameval
