#include "store/encoding.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

#include "bits.h"
#include "store/reader.h"

namespace streameval {
namespace {

constexpr uint8_t WEIGHTED = 1, HAS_MAX_ERROR = 2, NON_BINARY = 4;
// A bucket's tag has three bits for each class's total. They hold a small whole total, or say what follows.
constexpr uint8_t LONG_TOTAL = 7, HAS_HIGH = 64, FLOAT_TOTALS = 128;
constexpr uint64_t MAX_ROWS = uint64_t{1} << 63;
constexpr int LOWEST_PLACE = -ExactSum::SCALE / 32;

bool is_whole(double total) { return total < 0x1p53 && total == static_cast<double>(static_cast<int64_t>(total)); }

// Maps the ids of classes to their places in sorted order.
class ClassPlaces {
 public:
  explicit ClassPlaces(const std::vector<int64_t>& class_ids) {
    for (const int64_t& id : class_ids) ids_.number(&id);
  }
  uint32_t operator()(int64_t id) const { return ids_.find(&id); }

 private:
  Numbering<Tuples> ids_{Tuples(1)};
};

class Writer {
 public:
  Writer(const Recipe& recipe, const std::vector<int64_t>& class_ids) : recipe_(recipe), place_of_(class_ids) {}

  Encoded take() {
    if (rare_reasons_.find_first_not_of('\0') != std::string::npos) out_.reasons += rare_reasons_;
    rare_reasons_.clear();
    return std::exchange(out_, Encoded());
  }

  void varint(uint64_t value) { append_varint(out_.cells, value); }

  void text(std::string_view text) {
    varint(text.size());
    out_.cells += text;
  }

  void summary(const Counts& counts, const Summary& summary) {
    varint(counts.used);
    varint(counts.skipped);
    if (counts.skipped) {
      append_varint(out_.reasons, counts.unscored);
      append_varint(rare_reasons_, counts.blank);
      append_varint(rare_reasons_, counts.ungraded);
    }
    if (!counts.used) return;
    byte((summary.weighted ? WEIGHTED : 0) | (summary.max_error != 0 ? HAS_MAX_ERROR : 0) |
         (summary.non_binary ? NON_BINARY : 0));
    if (summary.max_error != 0) number(summary.max_error);
    sums_.clear();
    for (size_t which = 0; which < recipe_.sums; ++which) summary.append_sum(which, sums_);
    for (size_t which = 0; which < recipe_.sums; ++which) sum(sums_[which]);
    for (const Histogram& histogram : summary.histograms) {
      byte(histogram.level());
      varint(histogram.buckets().size());
      for (const Bucket& each : histogram.buckets()) bucket(each);
    }
    if (recipe_.loop == Loop::PROBABILITIES) classes(summary);
  }

 private:
  static void append_varint(std::string& to, uint64_t value) {
    for (; value >= 128; value >>= 7) to.push_back(static_cast<char>(value | 128));
    to.push_back(static_cast<char>(value));
  }

  void byte(uint64_t value) { out_.cells.push_back(static_cast<char>(value)); }

  void number(double value) {
    char bytes[8];
    for (int i = 0; i < 8; ++i) bytes[i] = static_cast<char>(cast<uint64_t>(value) >> 8 * i);
    out_.cells.append(bytes, 8);
  }

  // A whole total is twice its value. Any other is a 1 and then its float.
  void total(double value) {
    varint(is_whole(value) ? 2 * static_cast<uint64_t>(value) : 1);
    if (!is_whole(value)) number(value);
  }

  void sum(Exact value) {
    if (value.size == 0) return varint(value.undefined);
    const auto byte_at = [&](int i) { return value.digits[i / 4] >> 8 * (i % 4) & 0xFF; };
    int first = 0, end = 4 * value.size;
    while (byte_at(first) == 0) ++first;
    while (byte_at(end - 1) == 0) --end;
    varint(2 * (end - first) + value.negative);
    varint(4 * (value.place - LOWEST_PLACE) + first);
    for (int i = first; i < end; ++i) byte(byte_at(i));
  }

  void bucket(const Bucket& bucket) {
    const bool are_whole = is_whole(bucket.totals[0]) && is_whole(bucket.totals[1]);
    const auto code = [&](double total) -> uint8_t {
      return total == 0 || (are_whole && total < LONG_TOTAL) ? static_cast<uint8_t>(total) : LONG_TOTAL;
    };
    const bool has_high = bucket.high != bucket.low;
    byte(code(bucket.totals[0]) | code(bucket.totals[1]) << 3 | (has_high ? HAS_HIGH : 0) |
         (are_whole ? 0 : FLOAT_TOTALS));
    number(bucket.low);
    if (has_high) number(bucket.high);
    for (const double total : bucket.totals) {
      if (code(total) == LONG_TOTAL) are_whole ? varint(static_cast<uint64_t>(total)) : number(total);
    }
  }

  void classes(const Summary& summary) {
    std::vector<std::tuple<uint32_t, uint32_t, double>> pairs;
    for (size_t i = 0; i < summary.pairs.size(); ++i) {
      const Pairs::Entry pair = summary.pairs[i];
      pairs.emplace_back(place_of_(pair.actual), place_of_(pair.predicted), pair.weight);
    }
    std::sort(pairs.begin(), pairs.end());
    varint(pairs.size());
    for (const auto& [actual, predicted, weight] : pairs) {
      varint(actual);
      varint(predicted);
      total(weight);
    }
    varint(summary.ranks.size());
    for (const double weight : summary.ranks) total(weight);
  }

  const Recipe& recipe_;
  ClassPlaces place_of_;
  Exacts sums_;
  Encoded out_;
  std::string rare_reasons_;
};

void require(bool holds, const char* what) {
  if (!holds) throw Malformed(what);
}

// Checks every count against the bytes that are left before it allocates anything.
class Parser {
 public:
  Parser(const Recipe& recipe, std::string_view bytes, const std::vector<int64_t>& class_ids)
      : recipe_(recipe), rest_(bytes), class_ids_(class_ids) {}

  bool is_done() const { return rest_.empty(); }

  uint64_t varint() {
    uint64_t value = 0;
    for (int shift = 0;; shift += 7) {
      const uint64_t next = byte();
      require(shift < 63 || next <= 1, "a number is too long");
      value |= (next & 127) << shift;
      if (next < 128) return value;
    }
  }

  // A number of things, each of which takes at least `bytes_each`.
  size_t count(size_t bytes_each) {
    const uint64_t value = varint();
    require(value <= rest_.size() / bytes_each, "a field runs past the end");
    return static_cast<size_t>(value);
  }

  std::string_view text() { return take(count(1)); }

  Summary summary(uint64_t rows, size_t stored_sums) {
    Summary summary(recipe_);
    if (!rows) return summary;
    summary.open();
    const uint8_t flags = byte();
    summary.weighted = flags & WEIGHTED;
    summary.max_error = flags & HAS_MAX_ERROR ? number() : 0.0;
    const bool is_error = !std::signbit(summary.max_error) && summary.max_error <= 2 * MAX_VALUE;
    const uint8_t all_flags = WEIGHTED | HAS_MAX_ERROR | (recipe_.checks_binary ? NON_BINARY : 0);
    require(flags <= all_flags && is_error, "a summary's flags or largest error are invalid");
    for (size_t which = 0; which < recipe_.sums; ++which) {
      ExactSum& own = summary.sums()[which];
      own.undefined = which >= stored_sums;
      if (!own.undefined) sum(own);
    }
    // Format 2 has no such flag, but a sum of zeros and ones is also the sum of their squares.
    summary.non_binary = (flags & NON_BINARY) || (recipe_.checks_binary && sums_differ(summary, 1, 2));
    const bool is_multiclass = recipe_.loop == Loop::PROBABILITIES;
    const bool has_scores = !is_multiclass || summary.has_probabilities();
    for (size_t which = 0; which < recipe_.histograms; ++which) {
      const uint64_t skipped = recipe_.loop == Loop::MULTILABEL ? skipped_by_label(summary, which, rows) : 0;
      histogram(&summary.histograms[which * recipe_.focus.layers()], has_scores ? rows - skipped : 0, summary.weighted);
    }
    if (is_multiclass) classes(summary, rows);
    return summary;
  }

 private:
  // The totals of rows without weights are whole, and add up to the rows. Past 2^53 a float stops counting exactly.
  class RowCheck {
   public:
    void add(double total) {
      sum_ += total;
      are_whole_ &= total >= 0x1p53 || is_whole(total);
    }
    bool agrees_with(uint64_t rows) const {
      const double expected = static_cast<double>(rows);
      return are_whole_ && (rows <= uint64_t{1} << 53 ? sum_ == expected : 0x1p52 < sum_ && sum_ < expected * 1.001);
    }

   private:
    double sum_ = 0;
    bool are_whole_ = true;
  };

  std::string_view take(size_t n) {
    require(n <= rest_.size(), "a field runs past the end");
    const std::string_view taken = rest_.substr(0, n);
    rest_.remove_prefix(n);
    return taken;
  }

  uint8_t byte() { return static_cast<uint8_t>(take(1)[0]); }

  double number() {
    const std::string_view bytes = take(8);
    uint64_t bits = 0;
    for (int i = 0; i < 8; ++i) bits |= uint64_t{static_cast<uint8_t>(bytes[i])} << 8 * i;
    return cast<double>(bits);
  }

  double total() {
    const uint64_t twice = varint();
    const double value = twice == 1 ? number() : static_cast<double>(twice / 2);
    require(is_total(value) && (twice == 1 || twice % 2 == 0), "a count is invalid");
    return value;
  }

  void sum(ExactSum& sum) {
    constexpr uint64_t MAX_BYTES = 4 * ExactSum::MAX_STORED_DIGITS;
    const uint64_t head = varint();
    sum.undefined = head == 1;
    if (head < 2) return;
    const uint64_t length = head / 2, zeros = varint();
    require(zeros <= MAX_BYTES && length <= MAX_BYTES - zeros, "a sum is too large");
    int exponent = 8 * static_cast<int>(zeros) - ExactSum::SCALE;
    for (const char each : take(static_cast<size_t>(length))) {
      sum.add((head % 2 ? -1 : 1) * int64_t{static_cast<uint8_t>(each)}, exponent);
      exponent += 8;
    }
  }

  static bool sums_differ(const Summary& summary, size_t first, size_t second) {
    Exacts sums, difference;
    summary.append_sum(first, sums);
    summary.append_sum(second, sums);
    difference.append_difference(sums[0], sums[1]);
    return difference[0].sign() != 0;
  }

  static uint64_t skipped_by_label(const Summary& summary, size_t label, uint64_t rows) {
    Exacts counts;
    counts.append(1.0);
    summary.append_sum(MULTILABEL_SUMS + label * LABEL_SUMS + LABEL_SKIPPED, counts);
    summary.append_sum(MULTILABEL_SUMS + label * LABEL_SUMS + LABEL_UNSCORED, counts);
    const double skipped = quotient(counts[1], counts[0]), unscored = quotient(counts[2], counts[0]);
    const bool are_whole = std::floor(skipped) == skipped && std::floor(unscored) == unscored;
    require(are_whole && 0 <= unscored && unscored <= skipped && skipped <= static_cast<double>(rows),
            "a label's count of skipped rows is invalid");
    return std::min(static_cast<uint64_t>(skipped), rows);
  }

  void layer(Histogram& histogram) {
    const int level = byte();
    std::vector<Bucket> buckets(count(1 + sizeof(double)));
    for (Bucket& bucket : buckets) {
      const uint8_t tag = byte();
      bucket.low = number();
      bucket.high = tag & HAS_HIGH ? number() : bucket.low;
      for (int actual = 0; actual < 2; ++actual) {
        const uint8_t code = tag >> 3 * actual & LONG_TOTAL;
        bucket.totals[actual] = code < LONG_TOTAL    ? code
                                : tag & FLOAT_TOTALS ? number()
                                                     : static_cast<double>(varint());
      }
    }
    require(histogram.restore(level, std::move(buckets)), "a histogram's buckets are invalid");
  }

  void histogram(Histogram* layers, uint64_t rows, bool weighted) {
    const Focus& focus = recipe_.focus;
    RowCheck check;
    size_t size = 0;
    for (size_t depth = 0; depth < focus.layers(); ++depth) {
      layer(layers[depth]);
      for (const Bucket& bucket : layers[depth].buckets()) {
        require(focus.depth_of(bucket.low) == depth && focus.depth_of(bucket.high) == depth,
                "a bucket is at the wrong depth of the focus");
        for (const double total : bucket.totals) check.add(total);
      }
      size += layers[depth].buckets().size();
    }
    const bool fits = (size > 0) == (rows > 0) && size <= rows && (weighted || check.agrees_with(rows));
    require(fits, "a histogram does not hold the summary's rows");
  }

  void classes(Summary& summary, uint64_t rows) {
    const size_t pairs = count(3);
    summary.pairs.reserve(pairs);
    RowCheck check;
    for (size_t i = 0; i < pairs; ++i) {
      const uint64_t actual = varint(), predicted = varint();
      require(actual < class_ids_.size() && predicted < class_ids_.size(), "a class is out of place");
      const double weight = total();
      summary.pairs.add({class_ids_[actual], class_ids_[predicted], weight});
      require(weight > 0 && summary.pairs.size() == i + 1, "a count is invalid");
      check.add(weight);
    }
    require(0 < pairs && pairs <= rows && (summary.weighted || check.agrees_with(rows)),
            "the cells do not hold its rows");
    summary.ranks.resize(count(1));
    for (double& weight : summary.ranks) weight = total();
    const bool has_ranks = !summary.ranks.empty() && summary.ranks.back() > 0;
    const bool fits = summary.has_probabilities() ? has_ranks : summary.ranks.empty();
    require(fits && summary.ranks.size() <= recipe_.class_ids.size(), "the ranks do not fit the rows");
  }

  const Recipe& recipe_;
  std::string_view rest_;
  const std::vector<int64_t>& class_ids_;
};

// Calls visit(cell, counts, summary) for each of these cells.
template <class Visit>
void each_summary(const Store& store, const std::vector<uint32_t>& cells, Visit visit) {
  const std::vector<int64_t> members(cells.begin(), cells.end());
  std::vector<int64_t> places(cells.size() + 1);
  std::iota(places.begin(), places.end(), 0);
  size_t next = 0;
  Reader(store).read({members.data(), places.data(), places.data() + 1, cells.size()},
                     [&](const Counts& counts, const Summary& summary) { visit(cells[next++], counts, summary); });
}

}  // namespace

Encoded encode(const Store& settled, const std::vector<int64_t>& class_ids) {
  const Directory& directory = settled.directory;
  std::vector<uint32_t> ranks(directory.key_count());
  uint32_t rank = 0;
  for (const uint32_t key : directory.keys_in_order()) ranks[key] = rank++;
  const auto address = [&](uint32_t cell) {
    return std::tuple(directory.pane_of(cell), ranks[directory.key_of(cell)], directory.group_of(cell));
  };
  std::vector<uint32_t> cells = settled.live_cells();
  std::sort(cells.begin(), cells.end(), [&](uint32_t a, uint32_t b) { return address(a) < address(b); });

  Writer writer(settled.recipe(), class_ids);
  writer.varint(cells.size());
  int64_t pane = NEVER;
  each_summary(settled, cells, [&](uint32_t cell, const Counts& counts, const Summary& summary) {
    if (directory.is_timed()) writer.varint(directory.pane_of(cell) - std::exchange(pane, directory.pane_of(cell)));
    Vocabulary::Spelling room;
    const int64_t* tokens = directory.tokens_of(directory.key_of(cell));
    for (size_t c = 0; c < directory.key_columns(); ++c) writer.text(directory.vocabulary.text(tokens[c], room));
    if (directory.is_clustered()) writer.varint(directory.group_of(cell));
    writer.summary(counts, summary);
  });
  return writer.take();
}

std::vector<Encoded> encode_each(const Store& settled, const std::vector<uint32_t>& cells,
                                 const std::vector<int64_t>& class_ids) {
  std::vector<Encoded> encoded;
  Writer writer(settled.recipe(), class_ids);
  each_summary(settled, cells, [&](uint32_t, const Counts& counts, const Summary& summary) {
    writer.varint(1);
    writer.summary(counts, summary);
    encoded.push_back(writer.take());
  });
  return encoded;
}

void decode(Store& store, std::string_view bytes, size_t key_columns, const std::vector<int64_t>& class_ids,
            size_t stored_sums) {
  Directory& directory = store.directory;
  Parser parser(store.recipe(), bytes, class_ids);
  const size_t cells = parser.count(2);
  if (cells > 0) directory.set_key_columns(key_columns);
  std::vector<int64_t> tokens(key_columns);
  // The reasons come last, so the cells that have skipped rows wait for them.
  std::vector<std::pair<uint32_t, uint64_t>> skipping;
  int64_t pane = directory.is_timed() ? NEVER : 0;
  for (size_t i = 0; i < cells; ++i) {
    const uint64_t rise = directory.is_timed() ? parser.varint() : 0;
    require(rise < static_cast<uint64_t>(-NEVER - 1 - pane), "a pane is out of place");
    pane += static_cast<int64_t>(rise);
    for (int64_t& token : tokens) token = directory.vocabulary.token(parser.text());
    const uint64_t group = directory.is_clustered() ? parser.varint() : 0;
    require(group < GROUPS, "a group of clusters is out of place");
    const uint32_t cell = directory.cell(pane, directory.key(tokens.data()), static_cast<int64_t>(group));
    require(cell >= store.size() || !store.counts(cell).seen(), "a cell is stored twice");

    const uint64_t used = parser.varint(), skipped = parser.varint(), room = MAX_ROWS - store.total.seen();
    require(used <= room && skipped <= room - used, "it counts too many rows");
    require(used || skipped, "a cell is empty");
    store.restore(cell, {used, skipped}, parser.summary(used, stored_sums));
    if (skipped) skipping.emplace_back(cell, skipped);
  }
  for (const auto& [cell, skipped] : skipping) {
    const uint64_t unscored = parser.varint();
    require(unscored <= skipped, "more rows lack a prediction than were skipped");
    store.restore(cell, {0, 0, unscored}, Summary(store.recipe()));
  }
  if (parser.is_done()) return;
  for (const auto& [cell, skipped] : skipping) {
    const uint64_t blank = parser.varint(), ungraded = parser.varint(), unscored = store.counts(cell).unscored;
    require(blank <= unscored && ungraded <= skipped - unscored, "there are more reasons than skipped rows");
    store.restore(cell, {0, 0, 0, blank, ungraded}, Summary(store.recipe()));
  }
  require(parser.is_done() && (store.total.blank || store.total.ungraded), "bytes are left over");
}

}  // namespace streameval
