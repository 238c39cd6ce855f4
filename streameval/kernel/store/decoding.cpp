#include <algorithm>
#include <cmath>
#include <tuple>

#include "bits.h"
#include "store/encoding.h"

namespace streameval {
namespace {

constexpr uint64_t MAX_ROWS = uint64_t{1} << 63;

void require(bool holds, const char* what) {
  if (!holds) throw Malformed(what);
}

// Checks every count against the bytes that are left before it allocates anything.
class Parser {
 public:
  Parser(const Recipe& recipe, std::string_view bytes, const Stored& stored, bool has_ties)
      : recipe_(recipe), rest_(bytes), class_ids_(stored.class_ids), stored_sums_(stored.sums), has_ties_(has_ties) {}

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

  Summary summary(uint64_t rows) {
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
      own.undefined = which >= stored_sums_;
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

  Bucket bucket() {
    Bucket bucket;
    const uint8_t tag = byte();
    bucket.low = number();
    bucket.high = tag & HAS_HIGH ? number() : bucket.low;
    for (int actual = 0; actual < 2; ++actual) {
      const uint8_t code = tag >> 3 * actual & LONG_TOTAL;
      bucket.totals[actual] = code < LONG_TOTAL ? code : tag & FLOAT_TOTALS ? number() : static_cast<double>(varint());
    }
    return bucket;
  }

  void layer(Histogram& histogram, uint64_t rows, bool weighted) {
    constexpr size_t LEAST_BYTES = 1 + sizeof(double);
    const int level = byte();
    std::vector<Bucket> buckets(count(LEAST_BYTES));
    double weight = 0;
    for (Bucket& each : buckets) weight += (each = bucket()).weight();
    std::vector<Tie> ties(has_ties_ && level > 0 ? count(LEAST_BYTES) : 0);
    for (Tie& tie : ties) {
      const Bucket own = bucket();
      require(own.low == own.high && own.weight() > 0, "a repeated score is invalid");
      tie = {own.low, {own.totals[0], own.totals[1]}, true};
    }
    // With weights, nothing says how the rows are spread over the layers of a focus.
    const bool are_counted = !weighted && 0 <= weight && weight < static_cast<double>(rows);
    const size_t own_rows = are_counted ? static_cast<size_t>(weight) : static_cast<size_t>(rows);
    require(histogram.restore(level, std::move(buckets), ties, own_rows), "a histogram's buckets are invalid");
  }

  void histogram(Histogram* layers, uint64_t rows, bool weighted) {
    const Focus& focus = recipe_.focus;
    RowCheck check;
    size_t size = 0;
    for (size_t depth = 0; depth < focus.layers(); ++depth) {
      layer(layers[depth], rows, weighted);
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
  size_t stored_sums_;
  bool has_ties_;
};

// What precedes a cell's summary.
struct Address {
  std::vector<std::string_view> key;
  uint64_t group = 0;

  Address(const Store& store, Parser& parser, size_t key_columns) : key(key_columns) {
    for (std::string_view& text : key) text = parser.text();
    if (store.directory.is_clustered()) group = parser.varint();
    require(group < GROUPS, "a group of clusters is out of place");
  }

  bool is_among(const WantedKeys& wanted) const {
    const auto matches = [&](const auto& column) { return column.second.count(key.at(column.first)) > 0; };
    return std::all_of(wanted.begin(), wanted.end(), matches);
  }
};

uint32_t new_cell(Store& store, int64_t pane, const Address& address) {
  Directory& directory = store.directory;
  directory.set_key_columns(address.key.size());
  std::vector<int64_t> tokens(address.key.size());
  for (size_t c = 0; c < tokens.size(); ++c) tokens[c] = directory.vocabulary.token(address.key[c]);
  const uint32_t cell = directory.cell(pane, directory.key(tokens.data()), static_cast<int64_t>(address.group));
  require(cell >= store.size() || !store.counts(cell).seen(), "a cell is stored twice");
  return cell;
}

Counts used_and_skipped(const Store& store, Parser& parser, int64_t pane) {
  const uint64_t used = parser.varint(), skipped = parser.varint(), room = MAX_ROWS - store.total.seen();
  require(used <= room && skipped <= room - used, "it counts too many rows");
  require(used || skipped, "a cell is empty");
  require(!used || pane != NO_TIME, "a row without a time was used");
  return {used, skipped};
}

uint64_t unscored_among(uint64_t skipped, Parser& parser) {
  const uint64_t unscored = parser.varint();
  require(unscored <= skipped, "more rows lack a prediction than were skipped");
  return unscored;
}

}  // namespace

void decode(Store& store, std::string_view block, int64_t pane, const Stored& stored, const WantedKeys& wanted) {
  if (pane == WHOLE) {
    require(!store.has_one_cell() && !store.whole(), "the summary of all rows is out of place");
    return decode(store.restore_whole(), block, 0, {0, stored.class_ids, stored.sums}, {});
  }
  require(store.directory.is_timed() ? NEVER < pane && pane <= NO_TIME : pane == 0, "a pane is out of place");
  Parser cells(store.recipe(), block, stored, true);
  do {
    const Address address(store, cells, stored.key_columns);
    Parser parser(store.recipe(), cells.text(), stored, true);
    if (!address.is_among(wanted)) continue;
    const uint32_t cell = new_cell(store, pane, address);
    Counts counts = used_and_skipped(store, parser, pane);
    if (counts.skipped) {
      counts.unscored = unscored_among(counts.skipped, parser);
      counts.blank = parser.varint();
      counts.ungraded = parser.varint();
      require(counts.blank <= counts.unscored && counts.ungraded <= counts.skipped - counts.unscored,
              "there are more reasons than skipped rows");
    }
    store.restore(cell, counts, parser.summary(counts.used));
    require(parser.is_done(), "bytes are left over");
  } while (!cells.is_done());
}

void decode_format_2(Store& store, std::string_view bytes, int64_t pane, const Stored& stored) {
  Parser parser(store.recipe(), bytes, stored, false);
  const bool has_panes = pane == NEVER;
  // The reasons come last, so the cells that have skipped rows wait for them.
  std::vector<uint32_t> skipping;
  for (size_t cells = parser.count(2); cells > 0; --cells) {
    if (has_panes) {
      const uint64_t rise = parser.varint();
      require(rise < static_cast<uint64_t>(-NEVER - 1 - pane), "a pane is out of place");
      pane += static_cast<int64_t>(rise);
    }
    const uint32_t cell = new_cell(store, pane, Address(store, parser, stored.key_columns));
    const Counts counts = used_and_skipped(store, parser, pane);
    store.restore(cell, counts, parser.summary(counts.used));
    if (counts.skipped) skipping.push_back(cell);
  }
  for (const uint32_t cell : skipping) {
    store.restore(cell, {0, 0, unscored_among(store.counts(cell).skipped, parser)}, Summary(store.recipe()));
  }
  require(parser.is_done(), "bytes are left over");
}

}  // namespace streameval
