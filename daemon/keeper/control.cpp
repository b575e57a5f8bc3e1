#include "keeper/control.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>

#include "process/self.h"

namespace schedd::keeper {

Control::Control() {
  sigset_t signals;
  sigfillset(&signals);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  sigaddset(&signals, process::kStopSignal);
  sigaddset(&signals, process::kLimitSignal);
  signals_ = process::Descriptor(signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC));
  if (!signals_) process::fail_on("open", "a signalfd");
  process::write_all(socket_, process::kGreeting);
}

std::optional<process::Assignment> Control::next_assignment() {
  stop_signalled_ = false;
  while (true) {
    if (auto assignment = process::take_assignment(received_)) return assignment;
    if (socket_ < 0) return std::nullopt;
    // A read would also be woken, in vain, when the agent takes the last report.
    pollfd arrival{socket_, POLLIN};
    poll(&arrival, 1, -1);
    read_socket();
  }
}

bool Control::report(const process::Outcome& outcome) const {
  return socket_ >= 0 && process::write_all(socket_, process::format_outcome(outcome));
}

void Control::read_socket() {
  std::array<char, 262144> buffer;
  const ssize_t size = read(socket_, buffer.data(), buffer.size());
  if (size > 0) {
    received_.append(buffer.data(), size);
  } else {
    socket_ = -1;
  }
}

void Control::read_signals() {
  signalfd_siginfo signal{};
  while (read(signals_.get(), &signal, sizeof signal) > 0) {
    if (signal.ssi_signo == process::kStopSignal) stop_signalled_ = true;
    if (signal.ssi_signo == process::kLimitSignal) limit_signalled_ = true;
  }
}

bool Control::sleep(Duration time) {
  const Duration until = process::steady_clock() + time;
  for (; !stop_requested() && time > Duration(0); time = until - process::steady_clock()) {
    std::array<pollfd, 2> watched{{{socket_, POLLIN}, {signals(), POLLIN}}};
    poll(watched.data(), watched.size(), static_cast<int>(time.count()));
    if (watched[0].revents != 0) read_socket();
    if (watched[1].revents != 0) read_signals();
  }
  return !stop_requested();
}

bool Control::stop_requested() const {
  return stop_signalled_ || received_.starts_with(process::kStopField);
}

}  // namespace schedd::keeper
