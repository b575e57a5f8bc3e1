#include "head/open_requests.h"

#include <mutex>
#include <unordered_map>

#include "base/size.h"
#include "base/text.h"
#include "gateway/refusal.h"
#include "net/bearer.h"

namespace schedd::head {
namespace {

constexpr std::size_t kMostBytes = 256 * kMiB;
/// What the head keeps beside the text of each header.
constexpr std::size_t kBytesOfHeader = sizeof(net::Headers::value_type);
/// A connection can have only a MiB of such answers.
constexpr std::size_t kLargestUncounted = 4 * kKiB;

net::Response refusal_for(std::string_view what, std::string_view remedy) {
  return gateway::error_response(
      {ErrorCode::limit_reached,
       fmt::format("this token's {} take the limit of {}; {}, or hang up on them", what,
                   format_size(kMostBytes), remedy)});
}

std::size_t bytes_of(const net::Request& request) {
  std::size_t bytes = kBytesBesideRequest + request.target.size() + request.body.size();
  for (const auto& [name, value] : request.headers)
    bytes += kBytesOfHeader + name.size() + value.size();
  return bytes;
}

/// A bad token needs no check here, since it gets only a cheap refusal.
Turns::Sender sender_of(const net::Exchange& exchange) {
  // Strangers must not hold up the machine's own health checks and scrapes. No token is a space.
  const std::string_view nobody = exchange.from_loopback() ? " " : "";
  return std::hash<std::string_view>()(net::token_in(exchange.request()).value_or(nobody));
}

}  // namespace

struct OpenRequests::Book {
  /// A request may be let go on the store's thread.
  std::mutex mutex;
  std::unordered_map<Turns::Sender, std::size_t> bytes_by_sender;
};

/// Bytes that a sender has in a book for as long as this lives.
class OpenRequests::Charge {
 public:
  Charge(std::shared_ptr<Book> book, Turns::Sender sender, std::size_t bytes)
      : book_(std::move(book)), sender_(sender), bytes_(bytes) {
    const std::lock_guard lock(book_->mutex);
    total_ = book_->bytes_by_sender[sender_] += bytes_;
  }
  Charge(const Charge&) = delete;
  Charge& operator=(const Charge&) = delete;
  ~Charge() {
    const std::lock_guard lock(book_->mutex);
    if ((book_->bytes_by_sender[sender_] -= bytes_) == 0) book_->bytes_by_sender.erase(sender_);
  }

  Turns::Sender sender() const { return sender_; }
  bool fits() const { return total_ <= kMostBytes; }
  bool is_alone() const { return total_ == bytes_; }

 private:
  std::shared_ptr<Book> book_;
  Turns::Sender sender_;
  std::size_t bytes_;
  std::size_t total_ = 0;
};

class OpenRequests::Counted : public net::Exchange {
 public:
  Counted(std::shared_ptr<net::Exchange> inner, const OpenRequests& books)
      : inner_(std::move(inner)),
        charge_(books.requests_, sender_of(*inner_), bytes_of(inner_->request())),
        answers_(books.answers_) {}

  const Charge& charge() const { return charge_; }

  void reply(net::Response response) override {
    if (response.body.size() <= kLargestUncounted) return inner_->reply(std::move(response));
    auto unread = std::make_shared<Charge>(answers_, charge_.sender(), response.body.size());
    // What has changed something must be answered as it is.
    if (!unread->fits() && !unread->is_alone() && request().method == "GET")
      return inner_->reply(refusal_for("answers that it has not read", "read some"));
    inner_->keep_until_sent(std::move(unread));
    inner_->reply(std::move(response));
  }

  const net::Request& request() const override { return inner_->request(); }
  bool from_loopback() const override { return inner_->from_loopback(); }
  bool is_abandoned() const override { return inner_->is_abandoned(); }
  void vouch_for(const net::Party& party) override { inner_->vouch_for(party); }
  std::string take_body() override { return inner_->take_body(); }
  void keep_until_sent(std::shared_ptr<void> thing) override {
    inner_->keep_until_sent(std::move(thing));
  }
  void start_stream(const net::Response& head) override { inner_->start_stream(head); }
  void send(std::string_view bytes, net::Callback on_sent) override {
    inner_->send(bytes, std::move(on_sent));
  }
  void finish_stream() override { inner_->finish_stream(); }
  void abort() override { inner_->abort(); }
  void on_abandoned(net::Callback callback) override { inner_->on_abandoned(std::move(callback)); }
  void hold_repeats(std::chrono::microseconds time) override { inner_->hold_repeats(time); }
  net::Wire take_socket() override { return inner_->take_socket(); }

 private:
  std::shared_ptr<net::Exchange> inner_;
  Charge charge_;
  std::shared_ptr<Book> answers_;
};

OpenRequests::OpenRequests(net::Loop& loop, Handler handle)
    : handle_(std::move(handle)),
      requests_(std::make_shared<Book>()),
      answers_(std::make_shared<Book>()),
      turns_(loop) {}

void OpenRequests::admit(const std::shared_ptr<net::Exchange>& exchange) {
  // All agents may share one token, and a refused poll would lose a node. See Intake.
  if (exchange->request().target.starts_with("/v1/agent/")) return handle_(exchange);
  const auto counted = std::make_shared<Counted>(exchange, *this);
  if (!counted->charge().fits())
    return exchange->reply(refusal_for("requests that have no answer yet", "let some end"));
  turns_.take(counted->charge().sender(), [this, counted] {
    if (!counted->is_abandoned()) handle_(counted);
  });
}

}  // namespace schedd::head
