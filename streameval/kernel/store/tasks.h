// Work in parts, which any threads that are free take one at a time.
#pragma once

#include <atomic>
#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <vector>

namespace streameval {

// How many threads, of at most `threads`, are worth starting for work on this many bytes.
size_t threads_for(size_t bytes, size_t threads);

class Tasks {
 public:
  // Only before another thread knows of them. They start in this order.
  void add(std::function<void()> task) { tasks_.push_back(std::move(task)); }

  // Runs tasks until every one has been taken. Other threads may still be busy with theirs.
  void help() noexcept;
  // Returns once all have ended. It uses up to this many threads, of which the caller's is one.
  void finish(size_t threads = 1) noexcept;
  bool have_ended();
  // Once they have ended: throws what one of them threw, if any did.
  void rethrow() const;

 private:
  std::vector<std::function<void()>> tasks_;
  std::atomic<size_t> taken_{0};
  std::mutex mutex_;
  std::condition_variable all_ended_;
  size_t ended_ = 0;
  std::exception_ptr error_;
};

}  // namespace streameval
