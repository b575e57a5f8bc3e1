#include "net/server.h"

#include <utility>

#include <array>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/write.hpp>
#include <deque>

#include "base/text.h"
#include "net/addresses.h"
#include "net/parser.h"
#include "net/socket_options.h"

namespace schedd::net {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

/// Reading pauses while this many answers, or bytes, wait on one connection.
constexpr std::size_t kMostPipelined = 256;
constexpr std::size_t kMostUnsentBytes = std::size_t{1024} * 1024;
/// How long a connection that is owed nothing may take to send a whole request.
constexpr Duration kIdleTimeout = std::chrono::seconds(60);
/// Closing with unread input would reset the connection before the client has read our answer.
constexpr Duration kLingerTimeout = std::chrono::seconds(2);

/// The answer to one request, until it is its turn to be written.
struct Slot {
  std::string bytes;
  std::vector<Callback> on_sent;
  Callback on_abandoned;
  bool complete = false;
};

class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Loop& loop, tcp::socket socket, const Server::Handlers& handlers)
      : loop_(loop),
        socket_(std::move(socket)),
        handlers_(handlers),
        parser_(handlers.body_limit, handlers.announced_body_limit),
        timeout_(loop) {
    error_code ignored;
    tune_socket(socket_.native_handle());
    socket_.non_blocking(true, ignored);
    from_loopback_ = is_loopback(socket_.remote_endpoint(ignored).address().to_string());
  }

  void start() {
    close_after(kIdleTimeout);
    read();
  }

  bool from_loopback() const { return from_loopback_; }
  bool is_open() const { return socket_.is_open(); }

  /// Waits for the end of this turn of the loop, so that answers that are ready together share
  /// one write.
  void flush_soon() {
    if (std::exchange(writing_, true)) return;
    loop_.post([self = shared_from_this()] { self->flush(); });
  }

  /// The client may have gone before its request came to be held.
  void on_answer_held() {
    if (input_ended_) loop_.post([self = shared_from_this()] { self->on_end_of_input(); });
  }

  void close() {
    error_code ignored;
    socket_.close(ignored);
    timeout_.cancel();
    for (const auto& slot : std::exchange(slots_, {})) {
      slot->on_sent.clear();
      if (slot->on_abandoned) std::exchange(slot->on_abandoned, nullptr)();
    }
  }

 private:
  void close_after(Duration delay) {
    timeout_.set(delay, [this] { shared_from_this()->close(); });
  }

  bool backlogged() const {
    return slots_.size() >= kMostPipelined || outgoing_.size() >= kMostUnsentBytes;
  }

  /// Idle connections hold no buffer: all share one, filled only when there is something to read.
  void read() {
    if (reading_ || input_ended_ || !is_open() || backlogged()) return;
    reading_ = true;
    socket_.async_wait(tcp::socket::wait_read, [self = shared_from_this()](error_code error) {
      static thread_local std::array<char, std::size_t{64} * 1024> buffer;
      self->reading_ = false;
      const std::size_t size = error ? 0 : self->socket_.read_some(asio::buffer(buffer), error);
      if (error && error != asio::error::would_block) return self->on_end_of_input();
      if (!self->closing_) self->parser_.receive({buffer.data(), size});
      self->dispatch();
    });
  }

  /// A client may close its half and still read. Only one that was being kept waiting has gone.
  void on_end_of_input() {
    input_ended_ = closing_ = true;
    const bool held =
        std::ranges::any_of(slots_, [](const auto& slot) { return !!slot->on_abandoned; });
    if (held || (slots_.empty() && !writing_)) close();
  }

  void dispatch();

  bool has_request() {
    try {
      return parser_.advance();
    } catch (const Error& error) {
      const Response response = handlers_.on_malformed(error);
      enqueue(fmt::format("{}Content-Length: {}\r\nConnection: close\r\n\r\n{}",
                          serialize_head(response), response.body.size(), response.body));
      closing_ = true;
      return false;
    }
  }

  void invite_body() {
    const Request* partial = parser_.partial();
    if (partial == nullptr || closing_ || std::exchange(invited_, true)) return;
    if (lower(header(partial->headers, "expect")) == "100-continue") {
      enqueue("HTTP/1.1 100 Continue\r\n\r\n");
    }
  }

  void enqueue(std::string bytes) {
    slots_.push_back(std::make_shared<Slot>(Slot{.bytes = std::move(bytes), .complete = true}));
    flush_soon();
  }

  void flush() {
    std::vector<Callback> on_sent;
    while (!slots_.empty()) {
      Slot& slot = *slots_.front();
      outgoing_ += std::exchange(slot.bytes, {});
      std::ranges::move(slot.on_sent, std::back_inserter(on_sent));
      slot.on_sent.clear();
      if (!slot.complete) break;
      slots_.pop_front();
    }
    if (outgoing_.empty() && on_sent.empty()) return on_flushed();
    asio::async_write(socket_, asio::buffer(outgoing_),
                      [self = shared_from_this(), on_sent](error_code error, std::size_t /*size*/) {
                        if (error) return self->close();
                        std::string().swap(self->outgoing_);
                        for (const Callback& callback : on_sent) callback();
                        self->flush();
                      });
  }

  void on_flushed() {
    writing_ = false;
    if (!is_open()) return;
    if (slots_.empty() && input_ended_) return close();
    if (slots_.empty()) {
      error_code ignored;
      if (closing_) socket_.shutdown(tcp::socket::shutdown_send, ignored);
      close_after(closing_ ? kLingerTimeout : kIdleTimeout);
    }
    dispatch();
  }

  Loop& loop_;
  tcp::socket socket_;
  const Server::Handlers& handlers_;
  Parser<Request> parser_;
  Timer timeout_;
  std::deque<std::shared_ptr<Slot>> slots_;
  std::string outgoing_;
  bool from_loopback_ = false;
  bool reading_ = false;
  bool writing_ = false;
  bool invited_ = false;
  /// No further request is taken.
  bool closing_ = false;
  bool input_ended_ = false;
};

class SlotExchange : public Exchange {
 public:
  SlotExchange(std::shared_ptr<Connection> connection, std::shared_ptr<Slot> slot, Request request)
      : connection_(std::move(connection)), slot_(std::move(slot)), request_(std::move(request)) {}

  const Request& request() const override { return request_; }
  bool from_loopback() const override { return connection_->from_loopback(); }

  void reply(Response response) override {
    std::string bytes = head_of(response);
    if (response.status != kNoContent) {
      bytes += fmt::format("Content-Length: {}\r\n", response.body.size());
    }
    bytes += "\r\n";
    if (request_.method != "HEAD") bytes += response.body;
    write(bytes, true);
  }

  void start_stream(const Response& head) override {
    write(head_of(head) + (request_.takes_chunks ? "Transfer-Encoding: chunked\r\n\r\n" : "\r\n"),
          false);
  }

  void send(std::string_view bytes, Callback on_sent) override {
    if (!connection_->is_open()) return;
    slot_->on_sent.push_back(std::move(on_sent));
    const bool chunked = request_.takes_chunks && !bytes.empty();
    if (chunked) write(fmt::format("{:x}\r\n", bytes.size()), false);
    write(bytes, false);
    if (chunked) write("\r\n", false);
  }

  void finish_stream() override { write(request_.takes_chunks ? "0\r\n\r\n" : "", true); }
  void abort() override { connection_->close(); }

  void on_abandoned(Callback callback) override {
    if (!connection_->is_open()) return;
    slot_->on_abandoned = std::move(callback);
    connection_->on_answer_held();
  }

 private:
  std::string head_of(const Response& response) const {
    return serialize_head(response) + (request_.keep_alive ? "" : "Connection: close\r\n");
  }

  void write(std::string_view bytes, bool last) {
    if (slot_->complete || !connection_->is_open()) return;
    slot_->bytes += bytes;
    slot_->complete = last;
    if (last) slot_->on_abandoned = nullptr;
    connection_->flush_soon();
  }

  std::shared_ptr<Connection> connection_;
  std::shared_ptr<Slot> slot_;
  Request request_;
};

void Connection::dispatch() {
  while (!closing_ && is_open() && !backlogged() && has_request()) {
    Request request = parser_.take();
    closing_ = !request.keep_alive;
    invited_ = false;
    timeout_.cancel();
    const auto& slot = slots_.emplace_back(std::make_shared<Slot>());
    handlers_.on_request(
        std::make_shared<SlotExchange>(shared_from_this(), slot, std::move(request)));
  }
  invite_body();
  read();
}

}  // namespace

class Server::Listener {
 public:
  Listener(Loop& loop, const Endpoint& endpoint, Handlers handlers)
      : loop_(loop), acceptor_(loop.context()), handlers_(std::move(handlers)), pause_(loop) {
    try {
      const tcp::endpoint address(asio::ip::make_address(endpoint.host), endpoint.port);
      acceptor_ = tcp::acceptor(loop.context(), address);
    } catch (const boost::system::system_error& error) {
      const bool in_use = error.code() == asio::error::address_in_use;
      fail(in_use ? ErrorCode::conflict : ErrorCode::failed, "cannot listen on {}: {}",
           to_string(endpoint),
           in_use ? "the port is in use; stop what is using it, or choose another with --listen"
                  : error.code().message());
    }
    tune_socket(acceptor_.native_handle());
    accept();
  }

  int port() const { return acceptor_.local_endpoint().port(); }

 private:
  void accept() {
    acceptor_.async_accept([this](error_code error, tcp::socket socket) {
      if (error == asio::error::operation_aborted) return;
      // Most likely out of descriptors, which trying again at once would not cure.
      if (error) return pause_.set(Duration(100), [this] { accept(); });
      std::make_shared<Connection>(loop_, std::move(socket), handlers_)->start();
      accept();
    });
  }

  Loop& loop_;
  tcp::acceptor acceptor_;
  Handlers handlers_;
  Timer pause_;
};

Server::Server(Loop& loop, const Endpoint& endpoint, Handlers handlers)
    : listener_(std::make_unique<Listener>(loop, endpoint, std::move(handlers))) {}

Server::~Server() = default;

int Server::port() const {
  return listener_->port();
}

}  // namespace schedd::net
