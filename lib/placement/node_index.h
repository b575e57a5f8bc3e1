#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "model/shape.h"
#include "placement/gpu_row.h"
#include "placement/room.h"

namespace schedd {

/// Somewhere that bundles can sit: a node or, for tasks inside a group, one of its bundles.
struct Host {
  NodeId id;
  std::string name;
  Labels labels;
  Room total;
  Room free;
  /// A closed host keeps what it has and gets nothing new.
  bool open = true;

  bool operator==(const Host&) const = default;
};

/// Hosts to prefer, among plans that the strategy finds equally good.
using Preferred = std::set<NodeId>;

/// Hosts, with the open ones ordered by what they have free.
class NodeIndex {
 public:
  NodeIndex() = default;
  NodeIndex(const NodeIndex& other);
  NodeIndex(NodeIndex&&) = default;
  NodeIndex& operator=(NodeIndex&&) = default;

  const std::map<NodeId, Host>& hosts() const { return hosts_; }
  const Host& at(NodeId id) const { return hosts_.at(id); }
  /// A row for each host that has GPUs, open or not, in order of id.
  const std::vector<GpuRow>& gpu_rows() const { return gpu_rows_; }
  /// A digest of the ids, labels and totals of those hosts.
  std::uint64_t gpu_roster() const { return gpu_roster_; }

  /// Adds the host, or replaces the one with its id.
  void put(Host host);
  void erase(NodeId id);
  void set_open(NodeId id, bool open);

  void book(const Resources& bundle, const Place& place);
  void release(const Resources& bundle, const Place& place);

  /// The open hosts that the shape's selectors admit and that have at least the GPU and CPU of
  /// `least` free, those with the fewest free GPUs and then CPUs first.
  std::vector<const Host*> candidates(const Shape& shape, const Resources& least) const;
  /// The sum over all the open hosts that the shape's selectors admit.
  Resources free_for(const Shape& shape) const;
  /// The first such host that `bundle` fits on, found without visiting the others.
  const Host* tightest_fit(const Shape& shape, const Resources& bundle) const;

  /// Of the hosts that a shape of one bundle fits on, the first that has the smallest crowd.
  const Host* least_crowded(const Shape& shape, const std::map<NodeId, int>& crowds) const;

  bool operator==(const NodeIndex& other) const;

 private:
  using Key = std::tuple<Amount, Amount, NodeId>;
  static Key key_of(const Host& host);
  template <typename Visit>
  void visit_candidates(const Shape& shape, const Resources& least, Visit visit) const;
  template <typename Change>
  void change(NodeId id, Change apply);
  void unlist(NodeId id);
  std::vector<GpuRow>::iterator row_of(NodeId id);

  std::map<NodeId, Host> hosts_;
  /// Each points into `hosts_`.
  std::map<Key, const Host*> open_by_free_;
  Resources open_free_;
  std::vector<GpuRow> gpu_rows_;
  std::uint64_t gpu_roster_ = 0;
};

}  // namespace schedd
