#include "histogram/repeated_scores.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

#include "bits.h"
#include "histogram/bucket_index.h"
#include "loops.h"

namespace streameval {
namespace {

constexpr int SAMPLE_BITS = 8;
// Beside the heaviest entries, this many of the fastest-growing stay, since a score that starts late is light at first.
constexpr size_t MAX_NEWCOMERS = 16;
// An entry leaves when it has less than this share of the weight that has come since it was nominated.
constexpr double LEAST_SHARE = 1.0 / 1024;
// A bucket is taken for several rows if it is this much heavier than the average row.
constexpr double SEVERAL_ROWS = 1.5;
// This many samples of some buckets, taken by weight, meet each score that matters twice in quick succession.
constexpr double SAMPLES_OF_BUCKETS = 16384;

// Adding 0.0 turns -0.0 into 0.0.
uint64_t bits_of(double score) { return cast<uint64_t>(score + 0.0); }

}  // namespace

void RepeatedScores::make_room() {
  samples_.resize(1 << SAMPLE_BITS);
  entries_.reserve(MAX_ENTRIES);
}

void RepeatedScores::sample_rows(const double* scores, size_t n, size_t stride) noexcept {
  if (entries_.size() > MAX_ENTRIES) prune();
  for (size_t start = 0; start < n; start += stride) {
    const size_t i = start + (next_phase() * uint64_t{stride} >> 32);
    if (i < n && was_sampled(scores[i]) && entries_.size() < MAX_ENTRIES) nominate(scores[i] + 0.0).has_parts = true;
  }
}

void RepeatedScores::count_rows(const double* scores, const uint8_t* classes, const double* weights,
                                size_t n) noexcept {
  // A Bloom filter spares most rows the search.
  constexpr int FILTER_BITS = 10;
  const auto place_of = [](double score) { return bits_of(score) * GOLDEN_RATIO >> (64 - FILTER_BITS); };
  bool may_hold[1 << FILTER_BITS] = {};
  for (const Entry& entry : entries_) may_hold[place_of(entry.score)] = true;
  uint16_t candidates[BLOCK];
  size_t count = 0;
  for (size_t i = 0; i < n; ++i) {
    candidates[count] = static_cast<uint16_t>(i);
    count += may_hold[place_of(scores[i])];
  }
  for (size_t at = 0; at < count; ++at) {
    const size_t i = candidates[at];
    if (Entry* entry = find(scores[i])) {
      entry->has_parts = entry->has_parts || entry->weight() > 0;
      entry->totals[classes[i]] += weights ? weights[i] : 1;
    }
  }
}

void RepeatedScores::finish_rows(const double* weights, size_t n) noexcept {
  passed_ += weights ? std::reduce(weights, weights + n) : static_cast<double>(n);
  prune();
}

void RepeatedScores::add_buckets(const Bucket* buckets, size_t n, size_t rows, const std::vector<Tie>& ties) {
  samples_.resize(1 << SAMPLE_BITS);
  const double total = std::transform_reduce(buckets, buckets + n, 0.0, std::plus(), std::mem_fn(&Bucket::weight));
  const double step = total / SAMPLES_OF_BUCKETS;
  const double heavy = std::max(2 * step, SEVERAL_ROWS * total / static_cast<double>(std::max<size_t>(rows, 2)));
  double until_sample = 0;
  for (size_t i = 0; i < n; ++i) {
    const Bucket& bucket = buckets[i];
    if (bucket.low != bucket.high || (until_sample -= bucket.weight()) > 0) continue;
    until_sample = 2 * step * next_phase() * 0x1p-32;
    if (was_sampled(bucket.low)) nominate(bucket.low).has_parts = true;
    if (bucket.weight() >= heavy) nominate(bucket.low);
  }

  for (size_t i = 0; i < n && !entries_.empty(); ++i) {
    if (Entry* entry = buckets[i].low == buckets[i].high ? find(buckets[i].low) : nullptr)
      entry->add(buckets[i].totals);
  }
  for (const Tie& tie : ties) {
    Entry& entry = nominate(tie.score);
    entry.add(tie.totals);
    entry.has_parts |= tie.has_parts;
  }
  passed_ += total;
  prune();
}

void RepeatedScores::restore(const std::vector<Bucket>& buckets, size_t rows, const std::vector<Tie>& ties) {
  add_buckets(buckets.data(), buckets.size(), rows);
  for (const Tie& tie : ties) nominate(tie.score) = {tie, 0};
}

inline uint32_t RepeatedScores::next_phase() noexcept { return phase_ += static_cast<uint32_t>(GOLDEN_RATIO >> 32); }

inline bool RepeatedScores::was_sampled(double score) noexcept {
  const uint64_t hash = mixed(bits_of(score));
  const uint32_t fingerprint = static_cast<uint32_t>(hash >> (32 - SAMPLE_BITS));
  return std::exchange(samples_[hash >> (64 - SAMPLE_BITS)], fingerprint) == fingerprint;
}

// There must be an entry. The search mispredicts no branch.
inline RepeatedScores::Entry* RepeatedScores::find(double score) noexcept {
  Entry* at = entries_.data();
  for (size_t span = entries_.size(); span > 1; span -= span / 2) at += at[span / 2].score <= score ? span / 2 : 0;
  return at->score == score ? at : nullptr;
}

RepeatedScores::Entry& RepeatedScores::nominate(double score) {
  const auto is_below = [](const Entry& entry, double limit) { return entry.score < limit; };
  const auto at = std::lower_bound(entries_.begin(), entries_.end(), score, is_below);
  return at != entries_.end() && at->score == score ? *at : *entries_.insert(at, {{score, {0, 0}, false}, passed_});
}

void RepeatedScores::prune() noexcept {
  const auto is_rare = [&](const Entry& entry) { return entry.weight() <= LEAST_SHARE * (passed_ - entry.since); };
  entries_.erase(std::remove_if(entries_.begin(), entries_.end(), is_rare), entries_.end());
  if (entries_.size() <= MAX_TIES + MAX_NEWCOMERS) return;

  const auto is_heavier = [](const Entry& a, const Entry& b) { return a.weight() > b.weight(); };
  const auto slowness = [&](const Entry& entry) { return (passed_ - entry.since) / entry.weight(); };
  const auto grows_faster = [&](const Entry& a, const Entry& b) { return slowness(a) < slowness(b); };
  const auto newcomers = entries_.begin() + MAX_TIES, end = newcomers + MAX_NEWCOMERS;
  std::nth_element(entries_.begin(), newcomers, entries_.end(), is_heavier);
  std::nth_element(newcomers, end, entries_.end(), grows_faster);
  entries_.erase(end, entries_.end());
  std::sort(entries_.begin(), entries_.end(), [](const Entry& a, const Entry& b) { return a.score < b.score; });
}

}  // namespace streameval
