#include "histogram.h"

#include <algorithm>
#include <cmath>

#include "bits.h"
#include "loops.h"

namespace streameval {
namespace {

constexpr uint64_t GOLDEN_RATIO = 0x9E3779B97F4A7C15, MIXER = 0xD6E8FEB86659FD93;
constexpr size_t MAX_INDEXED = size_t{1} << 28;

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
  // A row's slot is fetched two strides before its turn and its bucket one, so that the cache misses overlap.
  constexpr size_t STRIDE = 16;
  uint64_t keys[BLOCK + 2 * STRIDE];
  uint32_t guesses[BLOCK + STRIDE];
  uint16_t missed[BLOCK];
  size_t misses = 0;
  loops().keys(scores, n, level_, keys);
  std::fill_n(keys + n, 2 * STRIDE, keys[0]);

  const auto slot = [index = index_.data(), multiplier = multiplier_, shift = shift_](uint64_t key) {
    return index + ((key * multiplier) >> shift);
  };
  Bucket* const buckets = buckets_.data();
  for (size_t i = 0; i < STRIDE; ++i) prefetch(buckets + (guesses[i] = *slot(keys[i])));
  for (size_t i = 0; i < n; ++i) {
    prefetch(slot(keys[i + 2 * STRIDE]));
    prefetch(buckets + (guesses[i + STRIDE] = *slot(keys[i + STRIDE])));
    // Buckets are intervals, so a score inside one's range needs no check of key or cuts.
    Bucket* bucket = buckets + guesses[i];
    const double score = scores[i];
    if (bucket->low <= score && score <= bucket->high) {
      bucket->totals[classes[i]] += weight(i);
    } else {
      missed[misses++] = static_cast<uint16_t>(i);
    }
  }
  for (size_t miss = 0; miss < misses; ++miss) {
    const size_t i = missed[miss];
    place(scores[i] + 0.0, keys[i], classes[i], weight(i));
  }
}

void Histogram::add(const double* scores, const uint8_t* classes, const double* weights, size_t n) {
  if (repeats_ && index_.empty()) build_index();
  if (!repeats_) {
    for (size_t i = 0; i < n; ++i) append(scores[i] + 0.0, classes[i], weights ? weights[i] : 1);
  } else if (weights) {
    add_indexed(scores, classes, n, [=](size_t i) { return weights[i]; });
  } else {
    add_indexed(scores, classes, n, [](size_t) { return 1.0; });
  }
  rows_ += n;
  if (buckets_.size() >= limit_) settle();
}

void Histogram::append(double score, uint8_t actual, double weight) {
  buckets_.push_back({score, score, {0, 0}});
  buckets_.back().totals[actual] = weight;
}

void Histogram::place(double score, uint64_t key, uint8_t actual, double weight) {
  const size_t side = piece(score);
  size_t slot = home(key);
  for (int probe = 0; index_[slot] != 0; ++probe) {
    Bucket& bucket = buckets_[index_[slot]];
    if (bucket_key(bucket.low, level_) == key && piece(bucket.low) == side) {
      bucket.low = std::min(bucket.low, score);
      bucket.high = std::max(bucket.high, score);
      bucket.totals[actual] += weight;
      return;
    }
    if (probe == PROBES) break;
    slot = detour(key, side, probe);
  }
  index_[slot] = static_cast<uint32_t>(buckets_.size());
  append(score, actual, weight);
}

// Even between two cuts, odd on one.
size_t Histogram::piece(double score) const {
  const std::vector<double>& cuts = resolution_->cuts;
  if (cuts.empty()) return 0;
  size_t at = 0;
  for (size_t span = cuts.size(); span > 1; span -= span / 2) at += cuts[at + span / 2] <= score ? span / 2 : 0;
  return 2 * at + (cuts[at] <= score) + (cuts[at] < score);
}

size_t Histogram::detour(uint64_t key, size_t piece, int probe) const {
  const uint64_t mixed = (key ^ (key >> 29)) * MIXER + (piece * PROBES + probe) * GOLDEN_RATIO;
  return ((mixed ^ (mixed >> 32)) * MIXER) >> shift_;
}

void Histogram::build_index() {
  const int bits = bit_width(limit_ + BLOCK) + (limit_ > 512 && limit_ < 4096 ? 3 : 1);
  shift_ = 64 - bits;
  if (limit_ > BLOCK) buckets_.reserve(limit_ + BLOCK);
  // Coarse keys are mostly consecutive, so their own low bits are a compact index with few collisions.
  // Failing that, multiplying by the golden ratio spreads any run of keys evenly.
  multiplier_ = uint64_t{1} << shift_;
  if (level_ > 0 && fill_index() < 0.03) return;
  multiplier_ = GOLDEN_RATIO;
  fill_index();
}

// Returns the share of the weight whose bucket is not at its home slot.
double Histogram::fill_index() {
  index_.assign(size_t{1} << (64 - shift_), 0);
  const auto weight = [&](uint32_t at) { return buckets_[at].totals[0] + buckets_[at].totals[1]; };
  double all = weight(0), displaced = 0;
  for (uint32_t at = 1; at < buckets_.size(); ++at) {
    all += weight(at);
    uint32_t& holder = index_[home(bucket_key(buckets_[at].low, level_))];
    uint32_t loser = at;
    if (holder == 0 || weight(holder) < weight(at)) std::swap(holder, loser);
    if (loser == 0) continue;
    displaced += weight(loser);
    const double score = buckets_[loser].low;
    for (int probe = 0; probe < PROBES && loser != 0; ++probe) {
      uint32_t& spare = index_[detour(bucket_key(score, level_), piece(score), probe)];
      if (spare == 0) std::swap(spare, loser);
    }
  }
  return displaced / all;
}

void Histogram::merge(Histogram& other) {
  other.settle();
  if (other.buckets_.empty()) return;
  // Many small parts wait in the tail and are sorted together, so merging them stays linear.
  const bool wait = other.level_ <= level_ && other.buckets_.size() < settled_ / 4;
  if (!wait) settle();
  buckets_.insert(buckets_.end(), other.buckets_.begin(), other.buckets_.end());
  rows_ += other.rows_;
  level_ = std::max(level_, other.level_);
  if (!wait) join(other.buckets_.data(), other.buckets_.size());
  if (buckets_.size() >= limit_) settle();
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
  const Bucket* fresh = sorted + n;
  while (fresh != sorted && old != buckets_.data()) {
    const bool take_old = old[-1].low > fresh[-1].low;
    *--out = (take_old ? old : fresh)[-1];
    old -= take_old;
    fresh -= !take_old;
  }
  std::copy(sorted, fresh, buckets_.data());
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
      last->high = std::max(last->high, bucket.high);
      last->totals[0] += bucket.totals[0];
      last->totals[1] += bucket.totals[1];
    } else {
      *++last = bucket;
      last_key = key;
    }
  }
  buckets_.resize(last - buckets_.data() + 1);
}

void Histogram::mark_settled() {
  settled_ = buckets_.size();
  // The tail may double the run, but near the cap a quarter is enough to show that the level must rise.
  const size_t room = resolution_->max_buckets > settled_ ? resolution_->max_buckets - settled_ : 0;
  limit_ = settled_ + std::max(MIN_TAIL, std::min(settled_, std::min(room, settled_) + settled_ / 4));
  repeats_ = settled_ > 0 && limit_ < MAX_INDEXED && (level_ > 0 || rows_ >= 2 * settled_);
  index_ = std::vector<uint32_t>();
  if (buckets_.capacity() > limit_ + limit_ / 2 + (limit_ > BLOCK ? 2 * BLOCK : 0)) buckets_.shrink_to_fit();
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
