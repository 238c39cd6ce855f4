#include "store/tasks.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "buffer.h"

namespace streameval {
namespace {

// A thread's first exception needs memory, and without it glibc ends the process. So a helper takes that memory at
// once, and is started only while there is some.
void prepare_to_throw() { std::current_exception(); }
void require_spare_memory() { Buffer<char>(64 << 20); }

}  // namespace

size_t threads_for(size_t bytes, size_t threads) {
  constexpr size_t BYTES_WORTH_A_THREAD = 1 << 20;
  return std::clamp<size_t>(bytes / BYTES_WORTH_A_THREAD, 1, std::max<size_t>(threads, 1));
}

void Tasks::help() noexcept {
  for (size_t next = taken_++; next < tasks_.size(); next = taken_++) {
    std::exception_ptr error;
    try {
      // What the task holds is freed before it counts as ended.
      std::exchange(tasks_[next], nullptr)();
    } catch (...) {
      error = std::current_exception();
    }
    const std::lock_guard lock(mutex_);
    if (error) error_ = std::move(error);
    if (++ended_ == tasks_.size()) all_ended_.notify_all();
  }
}

void Tasks::finish(size_t threads) noexcept {
  std::vector<std::thread> helpers;
  try {
    while (helpers.size() + 1 < threads && taken_ + 1 < tasks_.size()) {
      require_spare_memory();
      helpers.emplace_back([this] {
        prepare_to_throw();
        help();
      });
    }
  } catch (const std::exception&) {
    // The threads that could be started do all the work.
  }
  help();
  for (std::thread& helper : helpers) helper.join();
  std::unique_lock lock(mutex_);
  all_ended_.wait(lock, [this] { return ended_ == tasks_.size(); });
}

bool Tasks::have_ended() {
  const std::lock_guard lock(mutex_);
  return ended_ == tasks_.size();
}

void Tasks::rethrow() const {
  if (error_) std::rethrow_exception(error_);
}

}  // namespace streameval
