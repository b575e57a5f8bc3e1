#include "s3/upload.h"

#include <semaphore.h>

#include <atomic>
#include <csignal>
#include <mutex>
#include <shared_mutex>
#include <thread>

#include "base/size.h"
#include "base/text.h"
#include "process/self.h"
#include "s3/xml.h"

namespace schedd::s3 {
namespace {

constexpr std::size_t kFirstPartBytes = 8 * kMiB;
/// Parts double in size after each so many, so that the 10,000 allowed hold the largest object.
constexpr std::size_t kPartsOfOneSize = 1000;
constexpr std::size_t kPartsAtOnce = 4;
constexpr const char* kMarkHeader = "x-amz-meta-schedd-upload";
constexpr std::size_t kMarkBytes = 8;
/// Well within the grace that a task usually has.
constexpr std::chrono::seconds kTimeToSend(5);

void abort_if_possible(const OpenUpload& upload) {
  try {
    abort(upload);
  } catch (const Error&) {
    // What made the upload fail is the news. The next run that completes the folder tries again.
  }
}

/// Aborts the open uploads before SIGTERM ends the process, since a store charges for them.
class Undertaker {
 public:
  static Undertaker& shared() {
    static auto* const undertaker = new Undertaker();
    return *undertaker;
  }

  /// To be held by a request that an abort must not overtake. After the signal, none is given.
  std::shared_lock<std::shared_timed_mutex> leave_to_send() {
    is_stopping_.wait(true);
    return std::shared_lock(sending_);
  }

  void watch(const OpenUpload& upload) {
    const std::lock_guard lock(mutex_);
    open_[upload.id] = upload;
  }

  void forget(const std::string& id) {
    const std::lock_guard lock(mutex_);
    open_.erase(id);
  }

 private:
  Undertaker() {
    static sem_t signalled;
    sem_init(&signalled, 0, 0);
    std::signal(SIGTERM, [](int /*signal*/) { sem_post(&signalled); });
    std::thread([this] {
      while (sem_wait(&signalled) != 0) {
      }
      is_stopping_ = true;
      const std::unique_lock quiet(sending_, kTimeToSend);
      const std::lock_guard lock(mutex_);
      for (const auto& [id, upload] : open_) abort_if_possible(upload);
      std::signal(SIGTERM, SIG_DFL);
      std::raise(SIGTERM);
    }).detach();
  }

  std::atomic<bool> is_stopping_ = false;
  std::shared_timed_mutex sending_;
  std::mutex mutex_;
  std::map<std::string, OpenUpload> open_;
};

Request writing(const std::string& method, const Address& address) {
  return {.method = method, .address = address, .verb = "write"};
}

std::string text_in(const Answer& answer, std::string_view element) {
  return Element::parse(answer.body).value_or(Element()).text_of(element);
}

}  // namespace

Upload::~Upload() {
  if (id_.empty()) return;
  // A part that arrived after the abort would be kept.
  sending_.clear();
  abort_if_possible({address_, id_});
  Undertaker::shared().forget(id_);
}

void Upload::write(std::string_view bytes) {
  size_ += std::ssize(bytes);
  while (!bytes.empty()) {
    const std::size_t full = kFirstPartBytes << (sent_.size() + sending_.size()) / kPartsOfOneSize;
    if (unsent_.size() >= full) {
      send_part();
      continue;
    }
    const std::string_view piece = bytes.substr(0, full - unsent_.size());
    unsent_ += piece;
    bytes.remove_prefix(piece.size());
  }
}

void Upload::begin() {
  Undertaker& undertaker = Undertaker::shared();
  const auto leave = undertaker.leave_to_send();
  Request request = writing("POST", address_);
  request.query["uploads"] = "";
  mark_ = process::random_hex(kMarkBytes);
  request.headers.push_back(fmt::format("{}: {}", kMarkHeader, mark_));
  id_ = text_in(send(request), "UploadId");
  if (id_.empty()) {
    throw Refusal(ErrorCode::failed, fmt::format("cannot write {}: the store began no upload",
                                                 printable(address_.url())));
  }
  undertaker.watch({address_, id_});
}

void Upload::send_part() {
  if (id_.empty()) begin();
  if (sending_.size() == kPartsAtOnce) await_part();
  Request request = writing("PUT", address_);
  request.query["uploadId"] = id_;
  request.query["partNumber"] = std::to_string(sent_.size() + sending_.size() + 1);
  auto work = [request, bytes = std::exchange(unsent_, {})]() mutable {
    const auto leave = Undertaker::shared().leave_to_send();
    request.body = bytes;
    return etag_in(send(request).header("etag"));
  };
  sending_.push_back(std::async(std::launch::async, std::move(work)));
}

void Upload::await_part() {
  std::future<std::string> first = std::move(sending_.front());
  sending_.pop_front();
  const Waiting waiting;
  sent_.push_back(first.get());
}

/// Returns the object's ETag.
std::string Upload::complete() {
  std::string body = "<CompleteMultipartUpload>";
  for (std::size_t i = 0; i < sent_.size(); ++i) {
    body += fmt::format("<Part><PartNumber>{}</PartNumber><ETag>\"{}\"</ETag></Part>", i + 1,
                        escape_xml(sent_[i]));
  }
  body += "</CompleteMultipartUpload>";
  Request request = writing("POST", address_);
  request.query["uploadId"] = id_;
  request.body = body;
  try {
    return etag_in(text_in(send(request), "ETag"));
  } catch (const Refusal& refusal) {
    // If the first answer was lost, a second try finds the upload gone.
    if (refusal.name != "NoSuchUpload") throw;
    const Answer object = send(writing("HEAD", address_));
    if (object.header(kMarkHeader) != mark_) throw;
    return etag_in(object.header("etag"));
  }
}

Object Upload::finish() {
  if (id_.empty()) return put(address_, unsent_);
  send_part();
  while (!sending_.empty()) await_part();
  Object object{address_.url(), size_, complete()};
  Undertaker::shared().forget(std::exchange(id_, ""));
  return object;
}

}  // namespace schedd::s3
