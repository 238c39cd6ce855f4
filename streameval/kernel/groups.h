// The two places that a chunk's rows can go: all to one summary, or each to its group's.
#pragma once

#include <cstring>
#include <initializer_list>
#include <memory>
#include <stdexcept>
#include <vector>

#include "summary.h"

namespace streameval {

class Groups {
 public:
  // Row i belongs to summaries[ids[i]].
  Groups(std::vector<Summary*> summaries, const int64_t* ids, size_t n)
      : summaries_(std::move(summaries)), places_(n), ends_(summaries_.size()) {
    for (size_t i = 0; i < n; ++i) {
      places_[i] = static_cast<size_t>(ids[i]);
      ++ends_.at(places_[i]);
    }
    size_t start = 0;
    for (size_t& end : ends_) {
      start += end;
      end = start - end;
    }
    for (size_t& place : places_) place = ends_[place]++;
  }

  const std::vector<Summary*>& summaries() const { return summaries_; }

  // Lays the rows' columns out group by group, and adds each group's run of them.
  template <class Rows>
  void add(Rows& rows, std::initializer_list<Column*> columns, size_t n) const {
    if (n != places_.size()) throw std::invalid_argument("one group id is needed for each row");
    std::vector<std::unique_ptr<double[]>> copies;
    for (Column* column : columns) {
      if (!column->data) continue;
      const size_t size = column->width * (column->type == Type::UINT8 ? 1 : column->type == Type::FLOAT32 ? 4 : 8);
      void* copy = copies.emplace_back(new double[n * size / 8 + 1]).get();
      (size == 1 ? scatter<1> : size == 8 ? scatter<8> : scatter<0>)(column->data, copy, places_, size);
      column->data = copy;
    }
    for_runs([&](Summary& summary, size_t start, size_t end) { rows.add_to(summary, start, end); });
  }

  // Counts every row as skipped.
  void skip() const {
    for_runs([](Summary& summary, size_t start, size_t end) { summary.skipped += end - start; });
  }

 private:
  // A size that is known when compiling makes each copy one instruction.
  template <size_t KNOWN_SIZE>
  static void scatter(const void* from, void* to, const std::vector<size_t>& places, size_t any_size) {
    const size_t size = KNOWN_SIZE ? KNOWN_SIZE : any_size;
    for (size_t i = 0; i < places.size(); ++i) {
      std::memcpy(static_cast<char*>(to) + size * places[i], static_cast<const char*>(from) + size * i, size);
    }
  }

  template <class Visit>
  void for_runs(Visit visit) const {
    for (size_t group = 0, start = 0; group < ends_.size(); start = ends_[group++]) {
      if (start < ends_[group]) visit(*summaries_[group], start, ends_[group]);
    }
  }

  std::vector<Summary*> summaries_;
  std::vector<size_t> places_, ends_;
};

template <class Rows>
void add_rows(Summary& summary, Rows& rows, std::initializer_list<Column*>, size_t n) {
  rows.add_to(summary, 0, n);
}

template <class Rows>
void add_rows(Groups& groups, Rows& rows, std::initializer_list<Column*> columns, size_t n) {
  groups.add(rows, columns, n);
}

}  // namespace streameval
