#include "s3/download.h"

#include <algorithm>
#include <list>
#include <mutex>

#include "base/size.h"

namespace schedd::s3 {
namespace {

using Coming = std::shared_future<std::string>;

/// A little over the MiB in which a header is looked for.
constexpr std::int64_t kBeginningBytes = kMiB + 128 * kKiB;
constexpr std::size_t kBeginningsKept = 48;
constexpr std::int64_t kRangeBytes = 2 * kMiB;
constexpr std::size_t kMostRangesAhead = 12;

thread_local std::chrono::microseconds time_waited{};

Coming fetch(const Object& object, Span bytes) {
  return std::async(std::launch::async, get, object, bytes);
}

class Beginnings {
 public:
  static Beginnings& shared() {
    // Never destroyed, which would wait for what is on its way.
    static auto* const beginnings = new Beginnings();
    return *beginnings;
  }

  Coming of(const Object& object) {
    // Let go of after the lock, since that may wait for it to arrive.
    Kept oldest;
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find(kept_, object, &Entry::object);
    if (found != kept_.end()) return found->bytes;
    Coming bytes = fetch(object, {0, std::min(object.size, kBeginningBytes)});
    kept_.push_front(Entry{object, std::move(bytes)});
    if (kept_.size() > kBeginningsKept) oldest.splice(oldest.end(), kept_, std::prev(kept_.end()));
    return kept_.front().bytes;
  }

  void forget(const Object& object) {
    const std::lock_guard lock(mutex_);
    kept_.remove_if([&](const Entry& entry) { return entry.object == object; });
  }

 private:
  struct Entry {
    Object object;
    Coming bytes;
  };
  /// The latest first. A use does not count, or those that have been read would push out those to
  /// come.
  using Kept = std::list<Entry>;

  std::mutex mutex_;
  Kept kept_;
};

}  // namespace

void anticipate(const Object& object) {
  Beginnings::shared().of(object);
}

std::chrono::microseconds take_time_waited() {
  return std::exchange(time_waited, {});
}

void Download::ask_ahead() {
  const std::size_t wanted = std::min(1 + 4 * ranges_done_, kMostRangesAhead);
  while (coming_.size() < wanted && unasked_.begin < unasked_.end) {
    const std::int64_t begin = unasked_.begin;
    const bool is_beginning = begin == 0 && unasked_.end == object_.size;
    unasked_.begin = std::min(begin + (is_beginning ? kBeginningBytes : kRangeBytes), unasked_.end);
    coming_.push_back(is_beginning ? Beginnings::shared().of(object_)
                                   : fetch(object_, {begin, unasked_.begin}));
  }
}

std::size_t Download::read(std::span<char> bytes) {
  std::size_t done = 0;
  while (done < bytes.size()) {
    ask_ahead();
    if (coming_.empty()) break;
    const auto began = std::chrono::steady_clock::now();
    coming_.front().wait();
    time_waited +=
        duration_cast<std::chrono::microseconds>(std::chrono::steady_clock::now() - began);
    try {
      const std::string& range = coming_.front().get();
      const std::size_t size = range.copy(bytes.data() + done, bytes.size() - done, taken_);
      done += size;
      taken_ += size;
      if (taken_ < range.size()) continue;
    } catch (const Error&) {
      // Or a task that is tried again would meet the same failure without asking.
      Beginnings::shared().forget(object_);
      throw;
    }
    coming_.pop_front();
    taken_ = 0;
    ++ranges_done_;
  }
  return done;
}

}  // namespace schedd::s3
