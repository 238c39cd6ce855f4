// Runs each of the kernel's loops on fixed rows, and prints a hash of every bit that it gives.
// .ci/aarch64 compares what two processors print. The rows are made without rounding, so both start from the same.
#include <cinttypes>
#include <cmath>
#include <cstdio>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "sums/exact_sum.h"
#include "sums/exacts.h"
#include "loops.h"

using namespace streameval;
using Doubles = std::vector<double>;

namespace {

constexpr size_t ROOM = BLOCK + MAX_LANES, CLASSES = 5, ROUNDS = 20;

// The standard fixes this engine's output, though not that of its distributions.
std::mt19937_64 engine;
std::map<std::string, uint64_t> hashes;

template <class Value>
void record(const std::string& name, const Value* values, size_t n) {
  const auto* bytes = reinterpret_cast<const unsigned char*>(values);
  uint64_t& hash = hashes[name];
  constexpr uint64_t FNV_PRIME = 0x100000001b3;
  for (size_t i = 0; i < n * sizeof(Value); ++i) hash = (hash ^ bytes[i]) * FNV_PRIME + 1;
}

void record_sums(const std::string& name, const std::vector<ExactSum>& sums) {
  Exacts column;
  for (const ExactSum& sum : sums) sum.append_to(column);
  for (size_t i = 0; i < column.size(); ++i) {
    const int shape[] = {column[i].size, column[i].place, column[i].negative, column[i].undefined};
    record(name, shape, 4);
    record(name, column[i].digits, column[i].size);
  }
}

// Each is under 2^e in size, for an e from `lowest` to `highest`. One in sixteen is 0, and one in sixteen is 1.
Doubles numbers(int lowest, int highest, bool is_signed, size_t count = ROOM) {
  Doubles values(count);
  for (double& value : values) {
    const int exponent = lowest + static_cast<int>(engine() % (highest - lowest + 1));
    value = std::ldexp(static_cast<double>(engine() >> 11), exponent - 53);
    if (engine() % 8 == 0) value = engine() % 2;
    if (is_signed && engine() % 2) value = -value;
  }
  return values;
}

template <class Whole>
std::vector<Whole> wholes(size_t end) {
  std::vector<Whole> values(ROOM);
  for (Whole& value : values) value = static_cast<Whole>(engine() % end);
  return values;
}

const double* widened(const Doubles& values, size_t n, Doubles& buffer) {
  return loops().widen({values.data(), Type::FLOAT64}, 0, n, buffer.data());
}

void columns(size_t n) {
  const Doubles scores = numbers(-140, 1, true);
  const std::vector<float> narrow(scores.begin(), scores.end());
  Doubles buffer(ROOM);
  record("widen", loops().widen({narrow.data(), Type::FLOAT32}, 0, n, buffer.data()), n);
  const bool is_within = loops().within({scores.data(), Type::FLOAT64}, n, -1, 1);
  record("within", &is_within, 1);

  const auto labels = wholes<int64_t>(2);
  std::vector<uint8_t> classes(ROOM);
  const bool is_known = loops().classify({labels.data(), Type::INT64}, n, 0, 1, classes.data());
  record("classify", &is_known, 1);
  record("classify", classes.data(), n);

  std::vector<uint64_t> keys(ROOM);
  for (int level : {0, 20, 44}) {
    loops().keys(widened(scores, n, buffer), n, level, keys.data());
    record("keys", keys.data(), n);
  }
}

void functions(size_t n) {
  Doubles positives = numbers(-900, 900, false), exponents = numbers(-20, 9, true);
  for (double& value : positives) value = value == 0 ? 2 : value;
  loops().log(positives.data(), n);
  record("log", positives.data(), n);
  loops().exp(exponents.data(), n);
  record("exp", exponents.data(), n);
}

void binary(size_t n, const double* weights, bool logits) {
  const Doubles given = logits ? numbers(-8, 11, true) : numbers(-12, 0, false);
  const auto classes = wholes<uint8_t>(2);
  Doubles buffer(ROOM), log_loss(ROOM), brier(ROOM);
  const double* scores = widened(given, n, buffer);
  std::vector<ExactSum> sums(BINARY_SUMS);
  loops().binary(scores, classes.data(), weights, n, logits, sums.data());
  record_sums("binary", sums);
  loops().binary_losses(scores, classes.data(), n, logits, log_loss.data(), brier.data());
  record("binary_losses", log_loss.data(), n);
  record("binary_losses", brier.data(), n);
}

void multiclass(size_t n, const double* weights, bool logits) {
  const Doubles matrix = numbers(-6, logits ? 8 : 0, logits, ROOM * CLASSES);
  const auto actual = wholes<int64_t>(CLASSES);
  Doubles laid_out(ROOM * CLASSES), best(ROOM), ranks(ROOM);
  loops().lay_out({matrix.data(), Type::FLOAT64}, CLASSES, 0, n, laid_out.data(), ROOM);
  loops().argmax(laid_out.data(), ROOM, CLASSES, actual.data(), n, best.data(), ranks.data());
  record("argmax", best.data(), n);
  record("argmax", ranks.data(), n);
  Doubles copy = laid_out, log_loss(ROOM), brier(ROOM);
  loops().multiclass_losses(copy.data(), ROOM, CLASSES, actual.data(), n, logits, log_loss.data(), brier.data());
  record("multiclass_losses", log_loss.data(), n);
  record("multiclass_losses", brier.data(), n);
  std::vector<ExactSum> sums(MULTICLASS_SUMS);
  loops().multiclass(laid_out.data(), ROOM, CLASSES, actual.data(), weights, n, logits, sums.data());
  record_sums("multiclass", sums);
}

// The values span 2^-spread to 2^spread, which decides how many digits a sum needs.
void regression(size_t n, const double* weights, int spread) {
  Doubles first = numbers(-spread, spread, true), second = numbers(-spread, spread, true);
  Doubles first_buffer(ROOM), second_buffer(ROOM), errors(ROOM);
  std::vector<ExactSum> sums(REGRESSION_SUMS), products(2);
  const double largest = loops().regression(widened(first, n, first_buffer), widened(second, n, second_buffer), weights,
                                            n, sums.data(), errors.data());
  record_sums("regression", sums);
  record("regression", errors.data(), n);
  record("regression", &largest, 1);
  const double peak = loops().flush(second.data(), n);
  record("flush", &peak, 1);
  loops().product(first.data(), nullptr, weights, n, products[0]);
  loops().product(first.data(), second.data(), weights, n, products[1]);
  record_sums("product", products);
}

}  // namespace

int main() {
  for (size_t round = 0; round < ROUNDS; ++round) {
    for (size_t n : {size_t{1}, size_t{7}, size_t{100}, BLOCK - 1, BLOCK}) {
      columns(n);
      functions(n);
      const Doubles weights = numbers(-20, 20, false);
      Doubles buffer(ROOM);
      for (const double* given : {static_cast<const double*>(nullptr), widened(weights, n, buffer)}) {
        for (bool logits : {false, true}) {
          binary(n, given, logits);
          multiclass(n, given, logits);
        }
        for (int spread : {2, 190}) regression(n, given, spread);
      }
    }
  }
  for (const auto& [name, hash] : hashes) std::printf("%s %016" PRIx64 "\n", name.c_str(), hash);
}
