#include <atomic>
#include <stdexcept>

#include "loops.h"

namespace streameval {

extern const Loops baseline, avx2, avx512;

namespace {

std::vector<const Loops*> available() {
  std::vector<const Loops*> found;
#ifdef STREAMEVAL_X86
  __builtin_cpu_init();
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  if (has_avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw")) {
    found.push_back(&avx512);
  }
  if (has_avx2) found.push_back(&avx2);
#endif
  found.push_back(&baseline);
  return found;
}

std::atomic<const Loops*> chosen{available().front()};

}  // namespace

const Loops& loops() { return *chosen.load(std::memory_order_relaxed); }

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names;
  for (const Loops* set : available()) names.emplace_back(set->name);
  return names;
}

void use_instruction_set(const std::string& name) {
  for (const Loops* set : available()) {
    if (name == set->name) return chosen.store(set);
  }
  throw std::invalid_argument("this machine cannot run the instruction set " + name);
}

}  // namespace streameval
