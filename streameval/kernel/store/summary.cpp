#include "store/summary.h"

#include <algorithm>

namespace streameval {

void Pairs::reserve(size_t more) {
  ids_.reserve(more);
  reserve_more(weights_, more);
}

void Pairs::add(Entry entry) {
  const int64_t classes[] = {entry.actual, entry.predicted};
  const uint32_t number = ids_.number(classes);
  if (number == weights_.size()) weights_.push_back(0);
  weights_[number] += entry.weight;
}

void Pairs::clear() {
  ids_.truncate(0);
  weights_.clear();
}

Summary::Summary(const Recipe& recipe, Parts parts)
    : parts(parts),
      histograms(parts.histograms ? recipe.histograms * recipe.focus.layers() : 0, Histogram(recipe.resolution)),
      sum_count_(parts.sums ? recipe.sums : 1) {}

void Summary::open() {
  if (!open_sums_.empty()) return;
  open_sums_.resize(sum_count_);
  for (size_t i = 0; i < closed_sums_.size(); ++i) open_sums_[i].add(closed_sums_[i]);
  closed_sums_ = Exacts();
}

void Summary::close_sums() {
  // Rows of ordinary sizes give sums of up to this many digits.
  constexpr size_t USUAL_DIGITS = 5;
  if (open_sums_.empty()) return;
  Exacts closed;
  closed.reserve(sum_count_, USUAL_DIGITS * sum_count_);
  for (const ExactSum& sum : open_sums_) sum.append_to(closed);
  closed_sums_ = std::move(closed);
  open_sums_ = std::vector<ExactSum>();
}

void Summary::seal() {
  for (Histogram& histogram : histograms) histogram.settle();
  close_sums();
}

void Summary::shrink() {
  for (Histogram& histogram : histograms) histogram.shrink();
  close_sums();
}

void Summary::set_max_buckets(size_t max_buckets) {
  for (Histogram& histogram : histograms) histogram.set_max_buckets(max_buckets);
}

bool Summary::may_exceed(size_t max_buckets) const {
  return std::any_of(histograms.begin(), histograms.end(),
                     [=](const Histogram& it) { return it.may_exceed(max_buckets); });
}

size_t Summary::lowered_limit() const {
  size_t lowest = 0;
  for (const Histogram& histogram : histograms) {
    if (const size_t own = histogram.lowered_limit()) lowest = lowest ? std::min(lowest, own) : own;
  }
  return lowest;
}

size_t Summary::bytes() const {
  size_t total = sizeof(Summary) + closed_sums_.bytes() + pairs.size() * sizeof(Pairs::Entry);
  for (const Histogram& histogram : histograms)
    total += sizeof(Histogram) + histogram.buckets().size() * sizeof(Bucket);
  return total;
}

void Summary::clear() {
  weighted = non_binary = false;
  max_error = 0;
  for (ExactSum& sum : open_sums_) sum.clear();
  for (Histogram& histogram : histograms) histogram.clear();
  pairs.clear();
  ranks.clear();
}

void Summary::merge(const Summary& settled, Ties which) {
  weighted |= settled.weighted;
  non_binary |= settled.non_binary;
  max_error = std::max(max_error, settled.max_error);
  if (parts.sums) {
    for (size_t i = 0; i < settled.open_sums_.size(); ++i) open_sums_[i].add(settled.open_sums_[i]);
    for (size_t i = 0; i < settled.closed_sums_.size(); ++i) open_sums_[i].add(settled.closed_sums_[i]);
  } else if (!settled.has_probabilities()) {
    open_sums_[0].undefined = true;
  }
  for (size_t i = 0; i < histograms.size(); ++i) histograms[i].merge(settled.histograms[i], which);
  if (parts.pairs) {
    pairs.reserve(settled.pairs.size());
    for (size_t i = 0; i < settled.pairs.size(); ++i) pairs.add(settled.pairs[i]);
    ranks.resize(std::max(ranks.size(), settled.ranks.size()));
    for (size_t i = 0; i < settled.ranks.size(); ++i) ranks[i] += settled.ranks[i];
  }
  if (settled.pairs.size() > 0 && !has_probabilities()) void_probabilities();
}

void Summary::void_probabilities() {
  for (ExactSum& sum : open_sums_) sum.undefined = true;
  ranks.clear();
  for (Histogram& histogram : histograms) histogram.clear();
}

bool Summary::has_probabilities() const {
  if (!open_sums_.empty()) return !open_sums_[0].undefined;
  return closed_sums_.size() == 0 || !closed_sums_[0].undefined;
}

void Summary::append_sum(size_t which, Exacts& column) const {
  if (!open_sums_.empty()) return open_sums_[which].append_to(column);
  closed_sums_.size() ? column.append(closed_sums_[which]) : column.append(0.0);
}

}  // namespace streameval
