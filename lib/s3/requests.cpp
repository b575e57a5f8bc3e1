#include "s3/requests.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <thread>

#include "base/size.h"
#include "base/text.h"
#include "process/self.h"
#include "s3/faults.h"

namespace schedd::s3 {
namespace {

constexpr const char* kFirstRegion = "us-east-1";
constexpr std::size_t kLargestDocument = 16 * kMiB;
/// Until the store has answered once, its address is more likely wrong than it is to come back.
constexpr int kAttemptsToFind = 3;
constexpr Duration kFirstPause{50};
constexpr Duration kLongestPause = std::chrono::seconds(4);

thread_local std::chrono::steady_clock::duration time_waited{};
std::atomic<bool> has_been_answered = false;

/// What the process has learnt. Never destroyed, since a thread may be reading ahead at its end.
class Session {
 public:
  static Session& shared() {
    static auto* const session = new Session();
    return *session;
  }

  /// Reads them again if they are still those with `stale`, as a tool may have renewed them.
  Settings settings(const std::optional<Credentials>& stale = std::nullopt) {
    const std::lock_guard lock(mutex_);
    if (!settings_ || (stale && settings_->credentials == stale))
      settings_ = Settings::from(process::environment());
    return *settings_;
  }

  std::string region_of(const std::string& bucket) {
    const std::lock_guard lock(mutex_);
    return regions_.contains(bucket) ? regions_.at(bucket) : kFirstRegion;
  }

  void learn_region(const std::string& bucket, const std::string& region) {
    const std::lock_guard lock(mutex_);
    regions_[bucket] = region;
  }

 private:
  std::mutex mutex_;
  std::optional<Settings> settings_;
  std::map<std::string, std::string> regions_;
};

/// A dot would not match Amazon's certificate.
bool fits_in_host_name(std::string_view bucket) {
  const auto is_allowed = [](unsigned char c) {
    return std::islower(c) != 0 || std::isdigit(c) != 0 || c == '-';
  };
  return std::ranges::all_of(bucket, is_allowed);
}

/// With capital digits, as the signature has them.
std::string escaped(std::string_view text, std::string_view also_kept = "") {
  std::string result;
  for (const char c : text) {
    const bool is_kept = (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') ||
                         (c >= 'A' && c <= 'Z') ||
                         std::string_view("-._~").find(c) != std::string_view::npos ||
                         also_kept.find(c) != std::string_view::npos;
    result += is_kept ? std::string(1, c) : "%" + upper(to_hex({&c, 1}));
  }
  return result;
}

std::string subject_of(const Request& request) {
  return fmt::format("cannot {} {}", request.verb,
                     printable(request.subject.empty() ? request.address.url() : request.subject));
}

Settings settings_for(const Request& request, const std::optional<Credentials>& stale = {}) {
  try {
    return Session::shared().settings(stale);
  } catch (const Error& error) {
    throw Refusal(error.code(), fmt::format("{}: {}", subject_of(request), error.what()));
  }
}

/// A random share of a time that doubles, so that those who were refused together part ways.
void pause_after(int attempts) {
  const Duration most = std::min(kFirstPause * (1L << std::min(attempts - 1, 10)), kLongestPause);
  std::this_thread::sleep_for(Duration(process::random_below(most.count())));
}

}  // namespace

std::string url_of(const Request& request, const Settings& settings, const std::string& region) {
  const auto& [bucket, key] = request.address;
  const bool is_amazon = settings.endpoint.empty();
  std::string url = is_amazon ? fmt::format("https://s3.{}.amazonaws.com{}", region,
                                            region.starts_with("cn-") ? ".cn" : "")
                              : settings.endpoint;
  const bool in_host = settings.style == Style::automatic ? is_amazon && fits_in_host_name(bucket)
                                                          : settings.style == Style::host;
  if (in_host) {
    url.insert(url.find("//") + 2, bucket + ".");
  } else {
    url += "/" + bucket;
  }
  if (in_host || !key.empty()) url += "/" + escaped(key, "/");
  char separator = '?';
  // Even one without a value has its `=`, which the signature has and libcurl 7.88 would not add.
  for (const auto& [name, value] : request.query)
    url += fmt::format("{}{}={}", std::exchange(separator, '&'), name, escaped(value));
  return url;
}

Waiting::~Waiting() {
  time_waited += std::chrono::steady_clock::now() - began_;
}

std::chrono::microseconds Waiting::take_total() {
  return duration_cast<std::chrono::microseconds>(std::exchange(time_waited, {}));
}

Answer send(const Request& request) {
  const Waiting waiting;
  Settings settings = settings_for(request);
  const std::string& bucket = request.address.bucket;
  bool has_moved = false;
  bool has_renewed = false;
  for (int attempts = 1;;) {
    const std::string region =
        settings.region.empty() ? Session::shared().region_of(bucket) : settings.region;
    Answer answer =
        perform({request.method, url_of(request, settings, region), request.headers, request.body,
                 region, std::max(request.content_bytes, kLargestDocument)},
                settings);
    if (answer.status != 0) has_been_answered = true;
    const std::optional<Fault> fault = fault_in(answer, request.method, region);
    if (!fault) return answer;
    if (!fault->region.empty() && settings.region.empty() && !std::exchange(has_moved, true)) {
      Session::shared().learn_region(bucket, fault->region);
      continue;
    }
    if (fault->has_expired() && !std::exchange(has_renewed, true)) {
      const std::optional<Credentials> stale = settings.credentials;
      settings = settings_for(request, stale);
      if (settings.credentials != stale) continue;
    }
    const int most = fault->trouble == Trouble::unreachable && !has_been_answered
                         ? std::min(settings.attempts, kAttemptsToFind)
                         : settings.attempts;
    if (fault->may_pass() && attempts < most) {
      pause_after(attempts++);
      continue;
    }
    throw Refusal(
        fault->code(),
        fmt::format(
            "{}: {}{}", subject_of(request), fault->explain(bucket, region, settings),
            attempts > 1 && fault->may_pass() ? fmt::format("; tried {} times", attempts) : ""),
        fault->status, fault->name);
  }
}

}  // namespace schedd::s3
