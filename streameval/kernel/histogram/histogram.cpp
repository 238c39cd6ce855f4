#include "histogram/histogram.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>

#include "bits.h"
#include "buffer.h"
#include "histogram/rank_bitmap.h"
#include "histogram/ties.h"
#include "loops.h"
#include "sorting.h"

namespace streameval {
namespace {

constexpr uint32_t NONE = BucketIndex::NONE;
// The index holds positions in 32 bits, and has up to four slots for each bucket.
constexpr size_t MAX_INDEXED = size_t{1} << 27;
// Between these sizes an index gets four times the slots: it still fits the cache, and has fewer collisions.
constexpr size_t MIN_SPARSE_INDEX = 512, MAX_SPARSE_INDEX = 4096;
// The shares of the weight that may miss their home slot before the next hash is tried.
constexpr double FEW_DISPLACED = 0.03, MOST_DISPLACED = 0.5;
// An index pays once the buckets have this many rows each.
constexpr size_t ROWS_WORTH_AN_INDEX = 2;
// While rows are appended, the buckets grow by these factors between sorts, which only look for repeats.
// Past the size of the cache, the memory for a longer tail is worth more than a sort.
constexpr size_t QUICK_GROWTH = 8, SLOW_GROWTH = 2, CACHED_BUCKETS = 16384;
// Scores that are still distinct at one part in this many of `max_buckets` will probably pass it.
constexpr size_t TELLING_PART = 20;
// The level rises many times just past `max_buckets`. Appending up to this multiple takes those steps as one.
constexpr size_t OVERSHOOT = 2;
// A `max_buckets` above this is not overshot, since that would take more than a few megabytes.
constexpr size_t MAX_OVERSHOT = 1 << 17;
// The tail may reach one part in this many of the sorted run, so that each new bucket pays for moving only so many.
constexpr size_t APPENDED_PART = 8, INDEXED_PART = 16;
// With an index, the keys may pass `max_buckets` by one part in this many. Coarser buckets are quicker to fill.
constexpr size_t EXCESS_PART = 32;
// A rank bitmap moves every bucket, so a tail of less than one part in this many of the run is quicker to sort.
constexpr size_t BITMAP_PART = 4;
// So is one of fewer buckets than this, since a rank bitmap looks at every binade.
constexpr size_t MIN_BITMAP_TAIL = 64;
// Room for more than this multiple of the limit is given back.
constexpr size_t MAX_SPARE_ROOM = 4;
// Past this many buckets, room is reserved all at once.
constexpr size_t MAX_GROWN_BY_STEPS = 4 * BLOCK;
// At least one row in this many is sampled for repeated scores.
constexpr size_t MAX_STRIDE = 128;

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

// Room for n values. The few of a small cell are on the stack, since allocating would take longer than sorting them.
template <class Value>
class Scratch {
 public:
  explicit Scratch(size_t n) : many_(n > FEW ? new Value[n] : nullptr) {}
  Value* data() { return many_ ? many_.get() : few_; }

 private:
  static constexpr size_t FEW = 256;
  Value few_[FEW];
  std::unique_ptr<Value[]> many_;
};

Bucket empty_at(double score) { return {{score, score, {0, 0}}}; }

// The place of the last of some ascending values that is at most `limit`, or else 0. No branch is mispredicted.
template <class Value>
size_t last_up_to(const std::vector<Value>& values, Value limit) {
  size_t at = 0;
  for (size_t span = values.size(); span > 1; span -= span / 2) at += values[at + span / 2] <= limit ? span / 2 : 0;
  return at;
}

}  // namespace

bool is_total(double total) {
  return cast<uint64_t>(total) == 0 || (MIN_WEIGHT <= total && total <= MAX_WEIGHT * 0x1p64);
}

bool is_score(double score) { return !std::isnan(score) && cast<uint64_t>(score) != SIGN; }

template <class Weight>
void Histogram::add_indexed(const double* scores, const uint8_t* classes, size_t n, Weight weight) {
  uint64_t keys[BLOCK];
  uint32_t found[BLOCK];
  uint16_t missed[BLOCK];
  loops().keys(scores, n, level_, keys);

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

void Histogram::make_room(size_t n) {
  if (buckets_.size() >= limit_) settle();
  if (intake_ == Intake::INDEXED && !index_.is_built()) build_index();
  // Growing by steps would copy, and fault in, a large table again and again. Untouched room costs nothing.
  if (limit_ > MAX_GROWN_BY_STEPS && buckets_.size() + n > buckets_.capacity()) {
    const bool is_nearly_full = max_buckets_ < SLOW_GROWTH * limit_;
    buckets_.reserve(std::max(limit_ + BLOCK, is_nearly_full ? usual_room() : 0));
  }
  reserve_more(buckets_, n);
  if (level_ > 0) repeated_.make_room();
}

// Enough for a full run and its tail.
size_t Histogram::usual_room() const { return max_buckets_ + max_buckets_ / APPENDED_PART + BLOCK; }

void Histogram::add(const double* scores, const uint8_t* classes, const double* weights, size_t n) {
  // About a stride of a score's rows pass before it is noticed. They should weigh no more than a bucket does.
  if (level_ > 0) repeated_.sample_rows(scores, n, std::min(1 + rows_ / max_buckets_, MAX_STRIDE));
  repeated_.size() > 0 ? add_with_repeats(scores, classes, weights, n) : add_to_buckets(scores, classes, weights, n);
  rows_ += n;
}

// Each repeated score's bucket is set aside for the block. If the empty one in its place then holds no other score,
// as it mostly does, it has counted that score's rows.
void Histogram::add_with_repeats(const double* scores, const uint8_t* classes, const double* weights, size_t n) {
  uint32_t places[RepeatedScores::MAX_ENTRIES];
  Bucket aside[RepeatedScores::MAX_ENTRIES];
  size_t found = 0;
  for (; intake_ == Intake::INDEXED && found < repeated_.size(); ++found) {
    const double score = repeated_[found].score;
    if ((places[found] = index_.homes().find(bucket_key(score, level_))) == NONE) break;
    aside[found] = std::exchange(buckets_[places[found]], empty_at(score));
  }
  add_to_buckets(scores, classes, weights, n);

  bool are_counted = found == repeated_.size();
  // In reverse, since two scores may share a bucket.
  for (size_t at = found; at-- > 0;) {
    Bucket& bucket = buckets_[places[at]];
    std::swap(bucket, aside[at]);
    are_counted &= aside[at].low == aside[at].high;
    absorb(bucket, aside[at]);
  }
  for (size_t at = 0; are_counted && at < found; ++at) repeated_.count(at, aside[at].totals);
  if (!are_counted) repeated_.count_rows(scores, classes, weights, n);
  repeated_.finish_rows(weights, n);
}

void Histogram::add_to_buckets(const double* scores, const uint8_t* classes, const double* weights, size_t n) {
  if (intake_ == Intake::APPENDING) {
    for (size_t i = 0; i < n; ++i) {
      Bucket& fresh = buckets_.emplace_back(empty_at(scores[i] + 0.0));
      fresh.totals[classes[i]] = weights ? weights[i] : 1;
    }
  } else if (weights) {
    add_indexed(scores, classes, n, [=](size_t i) { return weights[i]; });
  } else {
    add_indexed(scores, classes, n, [](size_t) { return 1.0; });
  }
}

void Histogram::expect(size_t n) {
  intake_ = Intake::APPENDING;
  index_.clear();
  limit_ = std::max(limit_, buckets_.size() + n);
}

void Histogram::clear() {
  buckets_.clear();
  index_.clear();
  settled_ = 0;
  limit_ = MIN_TAIL;
  level_ = 0;
  lowered_limit_ = 0;
  rows_ = 0;
  intake_ = Intake::APPENDING;
  repeated_ = RepeatedScores();
}

void Histogram::set_max_buckets(size_t max_buckets) {
  if (may_exceed(max_buckets)) {
    settle();
    if (level_ == 0) list_repeated_scores();
    max_buckets_ = max_buckets;
    join([](size_t) { return Bucket(); }, 0);
  } else if (std::exchange(max_buckets_, max_buckets) > max_buckets) {
    // The index was built for the old limit on the tail, and still has room for a shorter one.
    limit_ = std::min(limit_, std::max(next_limit(), settled_ + MIN_TAIL));
  }
}

void Histogram::shrink() {
  settle();
  index_.release();
  buckets_.shrink_to_fit();
  repeated_.shrink();
}

// The last moment at which every score's weight is known. If the level stays 0 after all, settling drops the list.
void Histogram::list_repeated_scores() {
  RepeatedScores listed;
  listed.add_buckets(buckets_.data(), buckets_.size(), rows_);
  repeated_ = std::move(listed);
}

std::vector<Tie> Histogram::ties(Ties which) const {
  if (which == Ties::NONE || repeated_.size() == 0) return {};
  std::vector<Tie> ties = hidden_ties(repeated_, buckets_);
  if (which == Ties::NOTABLE) keep_notable(ties, buckets_, rows_);
  return ties;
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
  const bool is_small = limit_ > MIN_SPARSE_INDEX && limit_ < MAX_SPARSE_INDEX;
  const int bits = bit_width(limit_ + BLOCK) + (is_small ? 2 : 0);
  // Coarse keys are mostly consecutive, so their own low bits are a compact index with few collisions.
  if (level_ > 0 && fill_index(bits, 1) <= FEW_DISPLACED) return;
  // Where they are not, the golden ratio spreads any run of keys evenly.
  if (fill_index(bits, GOLDEN_RATIO) <= MOST_DISPLACED) return;
  // Scores can be chosen to defeat a fixed multiplier, but not one that is drawn from them.
  uint64_t digest = 0;
  for (const Bucket& bucket : buckets_) digest = mixed(digest + ordered(bucket.low));
  fill_index(bits, digest | 1);
}

// Of two buckets with one home, the heavier gets it. Returns the share of the weight that does not.
double Histogram::fill_index(int bits, uint64_t multiplier) {
  index_.reset(bits, multiplier);
  const BucketIndex::Homes homes = index_.homes();
  const auto weight = [&](uint32_t at) { return buckets_[at].weight(); };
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

void Histogram::merge(const Histogram& settled, Ties which) {
  const std::vector<Bucket>& others = settled.buckets_;
  if (others.empty()) return;
  const auto count_repeated_scores = [&](size_t first) {
    repeated_.add_buckets(others.data() + first, others.size() - first, settled.rows_, settled.ties(which));
  };
  if (settled.level_ > level_ || others.size() >= settled_ / 2) {
    settle();
    const bool stays_exact = level_ == 0 && settled.level_ == 0 && settled_ + others.size() <= max_buckets_;
    if (!stays_exact && level_ == 0) list_repeated_scores();
    if (!stays_exact) count_repeated_scores(0);
    rows_ += settled.rows_;
    buckets_.insert(buckets_.end(), others.begin(), others.end());
    level_ = std::max(level_, settled.level_);
    if (!settle_by_bitmap()) join([&](size_t i) -> const Bucket& { return others[i]; }, others.size());
    return;
  }
  // A small part enters as rows do, so merging many stays linear.
  size_t added_exactly = 0;
  rows_ += settled.rows_;
  for (const Bucket& bucket : others) {
    make_room(1);
    added_exactly += level_ == 0;
    if (intake_ == Intake::INDEXED) {
      absorb(place(bucket.low, bucket_key(bucket.low, level_)), bucket);
    } else {
      buckets_.push_back(bucket);
    }
  }
  if (level_ > 0) count_repeated_scores(added_exactly);
}

// The tail is sorted by way of a copy, so nothing is lost if memory runs out.
void Histogram::settle() {
  const size_t n = buckets_.size() - settled_;
  if (n == 0) return;
  if (level_ == 0 && buckets_.size() > max_buckets_) list_repeated_scores();
  if (settle_by_bitmap()) return;
  Scratch<Keyed> keyed(2 * n);
  Scratch<Bucket> tail(n);
  std::copy_n(buckets_.data() + settled_, n, tail.data());
  for (size_t i = 0; i < n; ++i) keyed.data()[i] = {ordered(tail.data()[i].low), i};
  Keyed* const sorted = keyed.data() + n;
  sort_keyed(keyed.data(), sorted, n);
  join([&](size_t i) -> const Bucket& { return tail.data()[sorted[i].place]; }, n);
}

// False, changing nothing, where sorting is the better way or the only one.
bool Histogram::settle_by_bitmap() noexcept try {
  const size_t n = buckets_.size(), cuts = resolution_->cuts.size();
  const bool stays_exact = level_ == 0 && n <= max_buckets_;
  if (stays_exact || n - settled_ < std::max({MIN_BITMAP_TAIL, settled_ / BITMAP_PART, cuts})) return false;
  const RankBitmap bitmap(buckets_, level_, max_buckets_);
  if (!bitmap.is_complete()) return false;

  // Rank and piece both rise with the score, so their sum gives each bucket a place. A cut may leave two unused.
  constexpr double ENDLESS = std::numeric_limits<double>::infinity();
  std::vector<Bucket> placed;
  if (max_buckets_ < n) placed.reserve(usual_room() + 2 * cuts);
  placed.resize(bitmap.keys() + 2 * cuts, Bucket{{ENDLESS, -ENDLESS, {0, 0}}});
  for (size_t start = 0; start < n; start += BLOCK) {
    const size_t count = std::min(BLOCK, n - start);
    const Bucket* const from = buckets_.data() + start;
    size_t places[BLOCK];
    bitmap.find_ranks(start, count, places);
    for (size_t i = 0; i < count; ++i) {
      places[i] += piece(from[i].low);
      prefetch(&placed[places[i]]);
    }
    for (size_t i = 0; i < count; ++i) absorb(placed[places[i]], from[i]);
  }
  const auto is_unused = [](const Bucket& bucket) { return bucket.low > bucket.high; };
  placed.erase(std::remove_if(placed.begin(), placed.end(), is_unused), placed.end());
  buckets_ = std::move(placed);
  level_ = bitmap.level();
  mark_settled();
  return true;
} catch (const std::bad_alloc&) {
  return false;
}

// Replaces the tail with sorted(0) to sorted(n - 1), which are a copy of it in order, and settles.
template <class Sorted>
void Histogram::join(Sorted sorted, size_t n) {
  const Bucket* const first = buckets_.data();
  const Bucket* old = first + settled_;
  Bucket* out = buckets_.data() + buckets_.size();
  while (n > 0) {
    const Bucket& fresh = sorted(--n);
    while (old != first && old[-1].low > fresh.low) *--out = *--old;
    *--out = fresh;
  }
  level_ = fitting_level(buckets_, level_);
  combine();
  mark_settled();
}

// The lowest level from `level` up at which the sorted buckets have few enough keys.
int Histogram::fitting_level(const std::vector<Bucket>& buckets, int level) const {
  if (buckets.size() <= max_buckets_) return level;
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
  while (keys > max_buckets_) keys -= apart_until[level++];
  return level;
}

// Makes one bucket of sorted neighbours that share a key and a piece.
void Histogram::combine() {
  const std::vector<double>& cuts = resolution_->cuts;
  // At level 0 a key has one score, so no cut parts it.
  auto cut = level_ == 0 ? cuts.end() : cuts.begin();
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
  lowered_limit_ = find_lowered_limit();
  const bool repeats = level_ > 0 || rows_ >= ROWS_WORTH_AN_INDEX * settled_;
  intake_ = repeats && settled_ > 0 && settled_ < MAX_INDEXED ? Intake::INDEXED : Intake::APPENDING;
  limit_ = std::max(next_limit(), settled_ + MIN_TAIL);
  index_.clear();
  if (level_ == 0) repeated_ = RepeatedScores();
  if (buckets_.capacity() > MAX_SPARE_ROOM * limit_) buckets_.shrink_to_fit();
}

// A rise of the level at most halves the keys, so a limit leaves more than half as many as it allows.
size_t Histogram::find_lowered_limit() const {
  const size_t half = resolution_->max_buckets / 2;
  if (level_ == 0 || buckets_.size() > half + 2 * resolution_->cuts.size()) return 0;
  // Only the pieces of a cut share a key: the bucket that it falls on or before, and that one's neighbours.
  size_t keys = buckets_.size(), next = 1;
  for (const double cut : resolution_->cuts) {
    const auto is_below = [=](const Bucket& bucket) { return bucket.low < cut; };
    const size_t at = std::partition_point(buckets_.begin(), buckets_.end(), is_below) - buckets_.begin();
    for (next = std::max(next, at); next < std::min(at + 2, buckets_.size()); ++next)
      keys -= bucket_key(buckets_[next - 1].low, level_) == bucket_key(buckets_[next].low, level_);
  }
  return keys <= half ? size_t{1} << bit_width(keys - 1) : 0;
}

size_t Histogram::next_limit() const {
  const size_t cap = max_buckets_;
  const auto capped = [=](size_t size, size_t part) { return size < cap ? size : std::min(size, cap + cap / part); };
  if (intake_ == Intake::INDEXED) {
    // The tail holds only new keys, so the level must rise once they pass the cap.
    return std::max(settled_ + settled_ / INDEXED_PART, capped(SLOW_GROWTH * settled_, EXCESS_PART));
  }
  if (settled_ >= cap / TELLING_PART && cap <= MAX_OVERSHOT) {
    return std::max(settled_ + settled_ / APPENDED_PART, OVERSHOOT * cap);
  }
  const size_t grown = settled_ * (settled_ < CACHED_BUCKETS ? QUICK_GROWTH : SLOW_GROWTH);
  return std::max(settled_ + settled_ / APPENDED_PART, capped(grown, APPENDED_PART));
}

bool Histogram::restore(int level, std::vector<Bucket> buckets, const std::vector<Tie>& ties, size_t rows) {
  if (level < 0 || level > MAX_LEVEL || (level > 0 && buckets.empty())) return false;
  const auto place_of = [&](double score) { return std::make_pair(bucket_key(score, level), piece(score)); };
  for (size_t i = 0; i < buckets.size(); ++i) {
    const Bucket& bucket = buckets[i];
    if (!is_score(bucket.low) || !is_score(bucket.high) || bucket.low > bucket.high) return false;
    if (!is_total(bucket.totals[0]) || !is_total(bucket.totals[1])) return false;
    if (bucket.weight() == 0 || place_of(bucket.low) != place_of(bucket.high)) return false;
    if (i > 0 && place_of(buckets[i - 1].low) >= place_of(bucket.low)) return false;
  }
  if (fitting_level(buckets, level) != level || !are_hidden_in(ties, buckets)) return false;
  if (level > 0) repeated_.restore(buckets, rows, ties);
  buckets_ = std::move(buckets);
  rows_ = rows;
  level_ = level;
  mark_settled();
  return true;
}

}  // namespace streameval
