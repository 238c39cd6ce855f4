#include "histogram.h"

#include <algorithm>
#include <cmath>

#include "bits.h"
#include "loops.h"

namespace streameval {
namespace {

constexpr uint32_t NONE = BucketIndex::NONE;
constexpr size_t MAX_INDEXED = size_t{1} << 27;
// Fewer rows than this wait in the tail for company, since a lone row would wait out each cache miss.
constexpr size_t FEW_ROWS = 16;

void count(Bucket& bucket, double score, uint8_t actual, double weight) {
  bucket.low = bucket.low < score ? bucket.low : score;
  bucket.high = bucket.high > score ? bucket.high : score;
  bucket.totals[actual] += weight;
}

void absorb(Bucket& bucket, const Bucket& other) {
  bucket.low = std::min(bucket.low, other.low);
  bucket.high = std::max(bucket.high, other.high);
  bucket.totals[0] += other.totals[0];
  bucket.totals[1] += other.totals[1];
}

Bucket empty_at(double score) { return {score, score, {0, 0}}; }

// The place of the last of some ascending values that is at most `limit`, or else 0. No branch is mispredicted.
template <class Value>
size_t last_up_to(const std::vector<Value>& values, Value limit) {
  size_t at = 0;
  for (size_t span = values.size(); span > 1; span -= span / 2) at += values[at + span / 2] <= limit ? span / 2 : 0;
  return at;
}

}  // namespace

Histogram::Histogram(const Histogram& other)
    : resolution_(other.resolution_),
      buckets_(other.buckets_),
      settled_(other.settled_),
      limit_(other.limit_),
      level_(other.level_),
      rows_(other.rows_),
      repeats_(other.repeats_) {}

template <class Weight>
void Histogram::add_indexed(const double* scores, const uint8_t* classes, size_t n, Weight weight) {
  uint64_t keys[BLOCK];
  uint32_t found[BLOCK];
  uint16_t missed[BLOCK];
  loops().keys(scores, n, level_, keys);
  loose_ = 0;

  // Finding every bucket before touching any lets the cache misses overlap.
  const BucketIndex::Homes homes = index_.homes();
  Bucket* const buckets = buckets_.data();
  for (size_t i = 0; i < n; ++i) {
    found[i] = homes.find(keys[i]);
    prefetch(reinterpret_cast<uintptr_t>(buckets) + sizeof(Bucket) * found[i]);
  }
  size_t misses = 0;
  for (size_t i = 0; i < n; ++i) {
    if (found[i] != NONE) {
      count(buckets[found[i]], scores[i] + 0.0, classes[i], weight(i));
    } else {
      missed[misses++] = static_cast<uint16_t>(i);
    }
  }
  for (size_t miss = 0; miss < misses; ++miss) {
    const size_t i = missed[miss];
    count(place(scores[i] + 0.0, keys[i]), scores[i] + 0.0, classes[i], weight(i));
  }
}

// Takes the loose rows off the tail and adds them to their buckets.
void Histogram::gather() {
  double scores[2 * FEW_ROWS] = {}, weights[2 * FEW_ROWS];
  uint8_t classes[2 * FEW_ROWS];
  const size_t n = loose_, first = buckets_.size() - n;
  for (size_t i = 0; i < n; ++i) {
    const Bucket& row = buckets_[first + i];
    scores[i] = row.low, classes[i] = row.totals[1] > 0, weights[i] = row.totals[classes[i]];
  }
  buckets_.resize(first);
  add_indexed(scores, classes, n, [&](size_t i) { return weights[i]; });
}

void Histogram::add(const double* scores, const uint8_t* classes, const double* weights, size_t n) {
  if (repeats_ && !index_.is_built()) build_index();
  // Growing by steps would copy, and fault in, a large table again and again. Untouched room costs nothing.
  if (limit_ > 4 * BLOCK && buckets_.size() + n > buckets_.capacity()) {
    const size_t cap = resolution_->max_buckets;
    buckets_.reserve(std::max(limit_, cap < 2 * limit_ ? cap + cap / 8 : 0) + BLOCK);
  }
  if (!repeats_ || n < FEW_ROWS) {
    for (size_t i = 0; i < n; ++i) {
      buckets_.emplace_back(empty_at(scores[i] + 0.0)).totals[classes[i]] = weights ? weights[i] : 1;
    }
    if (repeats_ && (loose_ += n) >= FEW_ROWS) gather();
  } else if (weights) {
    add_indexed(scores, classes, n, [=](size_t i) { return weights[i]; });
  } else {
    add_indexed(scores, classes, n, [](size_t) { return 1.0; });
  }
  rows_ += n;
  if (buckets_.size() >= limit_) settle();
}

// The score's bucket, which may be a new one.
Bucket& Histogram::place(double score, uint64_t key) {
  if (const uint32_t at = index_.homes().find(key); at != NONE) return buckets_[at];
  const uint32_t next = static_cast<uint32_t>(buckets_.size());
  if (index_.homes().holder(key) == NONE && !is_cut(key)) {
    index_.homes().put(key, next);
  } else {
    uint32_t& at = detour(key, piece(score));
    if (at != NONE) return buckets_[at];
    at = next;
  }
  return buckets_.emplace_back(empty_at(score));
}

// The slot that has this key and piece, or else one that is free or has been freed for them.
uint32_t& Histogram::detour(uint64_t key, size_t side) {
  for (int probe = 0;; ++probe) {
    uint32_t& at = index_.detour(key, side, probe);
    if (at == NONE || (bucket_key(buckets_[at].low, level_) == key && piece(buckets_[at].low) == side)) return at;
    if (probe + 1 == BucketIndex::PROBES) return at = NONE;
  }
}

bool Histogram::is_cut(uint64_t key) const {
  return !cut_keys_.empty() && cut_keys_[last_up_to(cut_keys_, key)] == key;
}

// Even between two cuts, odd on one.
size_t Histogram::piece(double score) const {
  const std::vector<double>& cuts = resolution_->cuts;
  if (cuts.empty()) return 0;
  const size_t at = last_up_to(cuts, score);
  return 2 * at + (cuts[at] <= score) + (cuts[at] < score);
}

void Histogram::build_index() {
  cut_keys_.clear();
  // At level 0 a bucket has one score, so no cut divides it.
  if (level_ > 0) {
    for (const double cut : resolution_->cuts) cut_keys_.push_back(bucket_key(cut, level_));
  }
  const int bits = bit_width(limit_ + BLOCK) + (limit_ > 512 && limit_ < 4096 ? 2 : 0);
  // Coarse keys are mostly consecutive, so their own low bits are a compact index with few collisions.
  if (level_ > 0 && fill_index(bits, 1) <= 0.03) return;
  // Where they are not, the golden ratio spreads any run of keys evenly.
  if (fill_index(bits, GOLDEN_RATIO) <= 0.5) return;
  // Scores can be chosen to defeat a fixed multiplier, but not one that is drawn from them.
  uint64_t digest = 0;
  for (const Bucket& bucket : buckets_) digest = mixed(digest + ordered(bucket.low));
  fill_index(bits, digest | 1);
}

// Of two buckets with one home, the heavier gets it. Returns the share of the weight that does not.
double Histogram::fill_index(int bits, uint64_t multiplier) {
  index_.reset(bits, multiplier);
  const BucketIndex::Homes homes = index_.homes();
  const auto weight = [&](uint32_t at) { return buckets_[at].totals[0] + buckets_[at].totals[1]; };
  double all = 0, displaced = 0;
  for (uint32_t at = 0; at < buckets_.size(); ++at) {
    const uint64_t key = bucket_key(buckets_[at].low, level_);
    uint32_t homeless = at;
    all += weight(at);
    if (!is_cut(key)) {
      if (const uint32_t holder = homes.holder(key); holder == NONE || weight(holder) < weight(at)) {
        homes.put(key, at);
        homeless = holder;
      }
      if (homeless == NONE) continue;
      displaced += weight(homeless);
    }
    const double score = buckets_[homeless].low;
    detour(bucket_key(score, level_), piece(score)) = homeless;
  }
  return displaced / all;
}

void Histogram::merge(Histogram& other) {
  other.settle();
  if (other.buckets_.empty()) return;
  rows_ += other.rows_;
  loose_ = 0;
  if (other.level_ > level_ || other.buckets_.size() >= settled_ / 2) {
    settle();
    buckets_.insert(buckets_.end(), other.buckets_.begin(), other.buckets_.end());
    level_ = std::max(level_, other.level_);
    return join(other.buckets_.data(), other.buckets_.size());
  }
  // A small part enters as rows do, so merging many stays linear.
  for (const Bucket& bucket : other.buckets_) {
    if (repeats_) {
      if (!index_.is_built()) build_index();
      absorb(place(bucket.low, bucket_key(bucket.low, level_)), bucket);
    } else {
      buckets_.push_back(bucket);
    }
    if (buckets_.size() >= limit_) settle();
  }
}

void Histogram::settle() {
  const size_t n = buckets_.size() - settled_;
  if (n == 0) return;
  const std::unique_ptr<Bucket[]> sorted(new Bucket[n]);
  sort_buckets(buckets_.data() + settled_, sorted.get(), n);
  join(sorted.get(), n);
}

// Replaces the tail with `sorted`, a copy of it in order, and settles.
void Histogram::join(const Bucket* sorted, size_t n) {
  const Bucket* old = buckets_.data() + settled_;
  Bucket* out = buckets_.data() + buckets_.size();
  for (const Bucket *fresh = sorted + n, *const first = buckets_.data(); fresh != sorted; *--out = *--fresh) {
    while (old != first && old[-1].low > fresh[-1].low) *--out = *--old;
  }
  level_ = fitting_level(buckets_, level_);
  combine();
  mark_settled();
}

// The lowest level from `level` up at which the sorted buckets have few enough keys.
int Histogram::fitting_level(const std::vector<Bucket>& buckets, int level) const {
  if (buckets.size() <= resolution_->max_buckets) return level;
  // Neighbours stay apart up to the level of the highest bit in which their level-1 keys differ.
  size_t apart_until[MAX_LEVEL + 1] = {};
  uint64_t previous = folded(buckets[0].low);
  for (size_t i = 1; i < buckets.size(); ++i) {
    const uint64_t key = folded(buckets[i].low);
    apart_until[bit_width(key ^ previous)] += buckets[i].low != buckets[i - 1].low;
    previous = key;
  }
  size_t keys = 1;
  for (int i = level; i <= MAX_LEVEL; ++i) keys += apart_until[i];
  while (keys > resolution_->max_buckets) keys -= apart_until[level++];
  return level;
}

// Makes one bucket of sorted neighbours that share a key and a piece.
void Histogram::combine() {
  const std::vector<double>& cuts = resolution_->cuts;
  auto cut = cuts.begin();
  Bucket* last = buckets_.data();
  uint64_t last_key = bucket_key(last->low, level_);
  for (size_t i = 1; i < buckets_.size(); ++i) {
    const Bucket bucket = buckets_[i];
    const uint64_t key = bucket_key(bucket.low, level_);
    while (cut != cuts.end() && *cut < last->low) ++cut;
    const bool parted = cut != cuts.end() && *cut <= bucket.low && last->low != bucket.low;
    if (key == last_key && !parted) {
      absorb(*last, bucket);
    } else {
      *++last = bucket;
      last_key = key;
    }
  }
  buckets_.resize(last - buckets_.data() + 1);
}

void Histogram::mark_settled() {
  settled_ = buckets_.size();
  loose_ = 0;
  repeats_ = settled_ > 0 && settled_ < MAX_INDEXED && (level_ > 0 || rows_ >= 2 * settled_);
  const size_t cap = std::min(resolution_->max_buckets, 8 * (settled_ + MIN_TAIL));
  if (repeats_) {
    // The tail holds new keys, so the level must rise once they pass the cap; coarser buckets are quicker to fill.
    limit_ = std::max(settled_ + settled_ / 16, std::min(2 * settled_, cap + cap / 32));
  } else {
    // Every row has needed a bucket of its own, so sorting seldom costs no memory.
    limit_ = std::max(settled_ + settled_ / 8, std::min(settled_ * (settled_ < 16384 ? 8 : 2), cap + cap / 8));
  }
  limit_ = std::max(limit_, settled_ + MIN_TAIL);
  index_.clear();
  if (buckets_.capacity() > 4 * limit_) buckets_.shrink_to_fit();
}

bool Histogram::restore(int level, std::vector<Bucket> buckets) {
  if (level < 0 || level > MAX_LEVEL || (level > 0 && buckets.empty())) return false;
  const auto place_of = [&](double score) { return std::make_pair(bucket_key(score, level), piece(score)); };
  const auto is_score = [](double score) { return !std::isnan(score) && cast<uint64_t>(score) != SIGN; };
  const auto is_total = [](double total) {
    return cast<uint64_t>(total) == 0 || (MIN_WEIGHT <= total && total <= MAX_WEIGHT * 0x1p64);
  };
  for (size_t i = 0; i < buckets.size(); ++i) {
    const Bucket& bucket = buckets[i];
    if (!is_score(bucket.low) || !is_score(bucket.high) || bucket.low > bucket.high) return false;
    if (!is_total(bucket.totals[0]) || !is_total(bucket.totals[1])) return false;
    if (bucket.totals[0] + bucket.totals[1] == 0 || place_of(bucket.low) != place_of(bucket.high)) return false;
    if (i > 0 && place_of(buckets[i - 1].low) >= place_of(bucket.low)) return false;
  }
  if (fitting_level(buckets, level) != level) return false;
  buckets_ = std::move(buckets);
  level_ = level;
  mark_settled();
  return true;
}

}  // namespace streameval
