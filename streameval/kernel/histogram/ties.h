// Which repeated scores tell more than a histogram's buckets do. Ties and buckets both ascend.
#pragma once

#include <vector>

#include "histogram/bucket.h"
#include "histogram/repeated_scores.h"

namespace streameval {

// The heaviest inside each bucket of several scores.
std::vector<Tie> hidden_ties(const RepeatedScores& repeated, const std::vector<Bucket>& buckets);
// Whether `hidden_ties` could have given these.
bool are_hidden_in(const std::vector<Tie>& ties, const std::vector<Bucket>& buckets);
// Drops the ties that ordinary scores have by chance or by rounding. The buckets hold this many rows.
void keep_notable(std::vector<Tie>& ties, const std::vector<Bucket>& buckets, size_t rows);

}  // namespace streameval
