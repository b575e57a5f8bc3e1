#include "placement/node_index.h"

#include <fmt/core.h>

#include <algorithm>

namespace schedd {
namespace {

bool has_gpus(const Host& host) {
  return !host.free.devices().empty();
}

void describe(const Host& host, GpuRow& row) {
  row.open = host.open;
  row.describe(host.free);
}

std::uint64_t fingerprint(const Host& host) {
  const Quantities total = measure(host.total.amounts());
  std::string text = fmt::format("{},{},{},{}", host.id.value, total.gpu, total.cpu, total.memory);
  for (const auto& [key, value] : host.labels) text += fmt::format(",{}={}", key, value);
  return std::hash<std::string>()(text);
}

}  // namespace

NodeIndex::Key NodeIndex::key_of(const Host& host) {
  return {host.free.amounts()[kGpu], host.free.amounts()[kCpu], host.id};
}

std::vector<GpuRow>::iterator NodeIndex::row_of(NodeId id) {
  return std::ranges::lower_bound(gpu_rows_, id, {}, &GpuRow::id);
}

template <typename Change>
void NodeIndex::change(NodeId id, Change apply) {
  Host& host = hosts_.at(id);
  auto entry = open_by_free_.extract(key_of(host));
  if (host.open) open_free_ -= host.free.amounts();
  apply(host);
  if (host.open) open_free_ += host.free.amounts();
  if (host.open && entry) {
    entry.key() = key_of(host);
    open_by_free_.insert(std::move(entry));
  } else if (host.open) {
    open_by_free_.emplace(key_of(host), &host);
  }
  if (has_gpus(host)) describe(host, *row_of(id));
}

bool NodeIndex::operator==(const NodeIndex& other) const {
  const auto key = &decltype(open_by_free_)::value_type::first;
  return hosts_ == other.hosts_ &&
         std::ranges::equal(open_by_free_, other.open_by_free_, {}, key, key) &&
         open_free_ == other.open_free_ && gpu_rows_ == other.gpu_rows_ &&
         gpu_roster_ == other.gpu_roster_;
}

NodeIndex::NodeIndex(const NodeIndex& other) {
  for (const auto& [id, host] : other.hosts_) put(host);
}

void NodeIndex::put(Host host) {
  const NodeId id = host.id;
  unlist(id);
  const Host& kept = hosts_.insert_or_assign(id, std::move(host)).first->second;
  if (kept.open) {
    open_by_free_.emplace(key_of(kept), &kept);
    open_free_ += kept.free.amounts();
  }
  if (has_gpus(kept)) {
    describe(kept, *gpu_rows_.insert(row_of(id), {.id = id}));
    gpu_roster_ ^= fingerprint(kept);
  }
}

void NodeIndex::erase(NodeId id) {
  unlist(id);
  hosts_.erase(id);
}

/// Takes the host, if there is one, out of everything but hosts_.
void NodeIndex::unlist(NodeId id) {
  const auto found = hosts_.find(id);
  if (found == hosts_.end()) return;
  const Host& host = found->second;
  open_by_free_.erase(key_of(host));
  if (host.open) open_free_ -= host.free.amounts();
  if (has_gpus(host)) {
    gpu_rows_.erase(row_of(id));
    gpu_roster_ ^= fingerprint(host);
  }
}

void NodeIndex::set_open(NodeId id, bool open) {
  change(id, [&](Host& host) { host.open = open; });
}

void NodeIndex::book(const Resources& bundle, const Place& place) {
  change(place.node, [&](Host& host) { host.free.take(bundle, place.gpus); });
}

void NodeIndex::release(const Resources& bundle, const Place& place) {
  change(place.node, [&](Host& host) { host.free.give_back(bundle, place.gpus); });
}

/// Stops when `visit` returns false.
template <typename Visit>
void NodeIndex::visit_candidates(const Shape& shape, const Resources& least, Visit visit) const {
  const Amount least_cpu = least[kCpu];
  auto at = open_by_free_.lower_bound({least[kGpu], least_cpu, NodeId{}});
  while (at != open_by_free_.end()) {
    const auto& [gpu, cpu, id] = at->first;
    if (cpu < least_cpu) {
      at = open_by_free_.lower_bound({gpu, least_cpu, NodeId{}});
      continue;
    }
    const Host& host = *at->second;
    if (shape.admits(host.labels) && !visit(host)) return;
    ++at;
  }
}

std::vector<const Host*> NodeIndex::candidates(const Shape& shape, const Resources& least) const {
  std::vector<const Host*> found;
  visit_candidates(shape, least, [&](const Host& host) {
    found.push_back(&host);
    return true;
  });
  return found;
}

Resources NodeIndex::free_for(const Shape& shape) const {
  if (shape.selectors.empty()) return open_free_;
  Resources free;
  for (const Host* host : candidates(shape, {})) free += host->free.amounts();
  return free;
}

const Host* NodeIndex::least_crowded(const Shape& shape,
                                     const std::map<NodeId, int>& crowds) const {
  const Resources& bundle = shape.bundles.front();
  const Host* found = nullptr;
  int smallest = 0;
  visit_candidates(shape, bundle, [&](const Host& host) {
    const int crowd = crowds.contains(host.id) ? crowds.at(host.id) : 0;
    if ((found == nullptr || crowd < smallest) && host.free.fits(bundle)) {
      found = &host;
      smallest = crowd;
    }
    return found == nullptr || smallest > 0;
  });
  return found;
}

const Host* NodeIndex::tightest_fit(const Shape& shape, const Resources& bundle) const {
  const Host* found = nullptr;
  visit_candidates(shape, bundle, [&](const Host& host) {
    if (host.free.fits(bundle)) found = &host;
    return found == nullptr;
  });
  return found;
}

}  // namespace schedd
