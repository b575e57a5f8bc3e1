#include "placement/packer.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>

namespace schedd {
namespace {

/// One large sweep must not erase all that was learnt before it.
constexpr double kMostBundlesAtOnce = 1024;
constexpr double kShortestInterval = 16;
constexpr double kLongestInterval = 64;
/// Losses are compared in whole multiples of this, so that rounding errors break no ties.
constexpr double kResolution = 1.0 / (1 << 20);
constexpr double kNever = std::numeric_limits<double>::infinity();

double rounded(double loss) {
  return std::round(loss / kResolution) * kResolution;
}

bool is_fraction(int gpu) {
  return gpu % kDevice != 0;
}

/// How many bundles may arrive before worth is worked out again: few while little is known, and on
/// a small cluster, which they change sooner.
double interval(const Mix& mix, const NodeIndex& nodes) {
  const double quarter_of_hosts = static_cast<double>(nodes.gpu_rows().size()) / 4;
  const double known = mix.bundles() - mix.added_since_fade();
  return std::min(known, std::clamp(quarter_of_hosts, kShortestInterval, kLongestInterval));
}

Quantities largest_of(const NodeIndex& nodes) {
  Quantities largest;
  for (const GpuRow& row : nodes.gpu_rows()) {
    const Quantities total = measure(nodes.at(row.id).total.amounts());
    largest.gpu = std::max(largest.gpu, total.gpu);
    largest.cpu = std::max(largest.cpu, total.cpu);
    largest.memory = std::max(largest.memory, total.memory);
  }
  return largest;
}

/// Whether the bundle needs hosts to be kept empty for it: it is part of a gang that wants several
/// devices on a host, or it wants them itself and finds them only on hosts that are in use.
bool is_starved(const Shape& shape, const Resources& bundle, const NodeIndex& nodes) {
  const bool wants_several = bundle[kGpu] > kOne;
  if (shape.bundles.size() > 1) {
    const bool packs = shape.strategy == Strategy::pack || shape.strategy == Strategy::strict_pack;
    return wants_several || (shape.per_node > 0 ? shape.per_node > 1 : packs);
  }
  if (!wants_several || nodes.tightest_fit(shape, bundle) != nullptr) return false;
  return std::ranges::any_of(nodes.hosts(), [&](const auto& entry) {
    const Host& host = entry.second;
    return host.open && host.total.fits(bundle) && shape.admits(host.labels);
  });
}

/// A host's devices, as fractions are put on them one after another.
class Devices {
 public:
  Devices(const Worth& worth, std::size_t host_class, const Room& free, const Room& allowed)
      : worth_(worth), host_class_(host_class) {
    for (const Amount device : free.devices()) free_.push_back(steps_of(device));
    for (const Amount device : allowed.devices()) allowed_.push_back(steps_of(device));
    unused_ = static_cast<int>(std::ranges::count(free_, kDevice));
  }

  /// Takes the share where it loses least, then where least is free, and returns that device.
  int take_best(int share) {
    std::tuple<double, int, int> best{kNever, 0, -1};
    for (int i = 0; i < std::ssize(allowed_); ++i) {
      if (allowed_[i] >= share) best = std::min(best, {rounded(loss_on(i, share)), free_[i], i});
    }
    const int device = std::get<2>(best);
    allowed_.at(device) -= share;
    lost_ += loss_on(device, share);
    if (free_[device] == kDevice) --unused_;
    free_[device] -= share;
    return device;
  }

  double lost() const { return lost_; }

 private:
  double loss_on(int device, int share) const {
    return worth_.loss_of_share(host_class_, unused_, free_[device], share);
  }

  const Worth& worth_;
  std::size_t host_class_;
  std::vector<int> free_;
  std::vector<int> allowed_;
  int unused_ = 0;
  double lost_ = 0;
};

/// What is lost on the best devices of a row that has room for `gpu`.
double loss_on_devices(const Worth& worth, std::size_t host_class, const GpuRow& row, int gpu) {
  const int unused = row.unused_devices;
  if (!is_fraction(gpu)) return worth.loss_of_devices(host_class, unused, gpu / kDevice);
  double least = unused > 0 ? worth.loss_of_share(host_class, unused, kDevice, gpu) : kNever;
  for (auto piece = row.pieces.rbegin(); piece != row.pieces.rend() && *piece >= gpu; ++piece) {
    least = std::min(least, worth.loss_of_share(host_class, unused, *piece, gpu));
  }
  return least;
}

}  // namespace

void Packer::observe(const Shape& shape, int times, const NodeIndex& nodes) {
  if (nodes.gpu_rows().empty()) return;
  if (roster_ != nodes.gpu_roster()) {
    roster_ = nodes.gpu_roster();
    largest_ = largest_of(nodes);
  }
  if (times > 0) learn(shape, times, nodes);
  if (mix_.bundles() == 0) return;
  if (classes_.describes(nodes) && mix_.added_since_fade() < interval(mix_, nodes)) return;
  mix_.fade();
  classes_.update(mix_, nodes);
  worth_.emplace(mix_, classes_, nodes);
}

void Packer::learn(const Shape& shape, double times, const NodeIndex& nodes) {
  const std::vector<Resources>& bundles = shape.bundles;
  const double each = std::min(times, kMostBundlesAtOnce / static_cast<double>(bundles.size()));
  for (auto run = bundles.begin(); run != bundles.end();) {
    const auto end = std::find_if(run, bundles.end(), [&](const auto& b) { return b != *run; });
    const Quantities size = measure(*run);
    // A request that no host could hold would only distort the means.
    const bool is_possible =
        size.gpu <= largest_.gpu && size.cpu <= largest_.cpu && size.memory <= largest_.memory;
    if (size.gpu > 0 && is_possible) {
      const double count = each * static_cast<double>(end - run);
      mix_.add(shape.selectors, size, count, is_starved(shape, *run, nodes));
    }
    run = end;
  }
}

double Packer::loss(const Host& host, const Room& allowed, const Resources& bundle,
                    int copies) const {
  if (!worth_ || copies == 0 || host.free.devices().empty()) return 0;
  const std::size_t host_class = classes_.of(host);
  const Quantities one = measure(bundle);
  const Quantities all{one.gpu * copies, one.cpu * copies, one.memory * copies};
  const double on_host = worth_->loss_of_host(measure(host.free.amounts()), all);
  if (!is_fraction(one.gpu)) {
    const auto unused = static_cast<int>(std::ranges::count(host.free.devices(), kOne));
    return rounded(on_host + worth_->loss_of_devices(host_class, unused, all.gpu / kDevice));
  }
  Devices devices(*worth_, host_class, host.free, allowed);
  for (int i = 0; i < copies; ++i) devices.take_best(one.gpu);
  return rounded(on_host + devices.lost());
}

std::vector<int> Packer::devices_for(const Host& host, const Room& free, const Room& allowed,
                                     const Resources& bundle) const {
  const int gpu = steps_of(bundle[kGpu]);
  if (!worth_ || !is_fraction(gpu)) return allowed.device_choices(bundle).at(0);
  return {Devices(*worth_, classes_.of(host), free, allowed).take_best(gpu)};
}

std::optional<Place> Packer::best_place(const Shape& shape, const NodeIndex& nodes) const {
  const Resources& bundle = shape.bundles.front();
  // On a full cluster this looks at next to no host, where the least loss takes looking at all.
  const Host* host = nodes.tightest_fit(shape, bundle);
  // A host with no GPU free has nothing to lose, so only without one is there a choice to make.
  const bool risks_gpu = host != nullptr && !host->free.amounts()[kGpu].is_zero();
  if (worth_ && risks_gpu) host = least_loss(*worth_, shape, nodes);
  if (host == nullptr) return std::nullopt;
  return Place{host->id, devices_for(*host, host->free, host->free, bundle)};
}

const Host* Packer::least_loss(const Worth& worth, const Shape& shape,
                               const NodeIndex& nodes) const {
  const Resources& bundle = shape.bundles.front();
  const Quantities size = measure(bundle);
  const bool is_current = classes_.describes(nodes);
  const HostClasses::Set worth_trying = classes_.worth_trying(shape.selectors);
  const std::vector<GpuRow>& rows = nodes.gpu_rows();

  const Host* best = nullptr;
  std::tuple<double, int, double> best_rank{kNever, 0, 0};
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const GpuRow& row = rows[i];
    if (!row.may_fit(size)) continue;
    const std::size_t host_class =
        is_current ? classes_.by_row()[i] : classes_.of(nodes.at(row.id));
    if (is_current && !worth_trying[host_class]) continue;

    const double loss =
        worth.loss_of_host(row.free, size) + loss_on_devices(worth, host_class, row, size.gpu);
    if (loss > std::get<0>(best_rank) + kResolution) continue;
    const std::tuple rank{rounded(loss), row.free.gpu, row.free.cpu};
    if (rank >= best_rank) continue;
    // The full test is slow, so only a host that would lead gets it.
    const Host& host = nodes.at(row.id);
    if (!shape.admits(host.labels) || !host.free.fits(bundle)) continue;
    best = &host;
    best_rank = rank;
  }
  return best;
}

}  // namespace schedd
