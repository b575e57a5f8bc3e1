#include "cluster/nodes.h"

namespace schedd {

namespace {

Host host_for(const Node& node, Room free) {
  return {.id = node.id,
          .name = node.spec.name,
          .labels = node.spec.labels,
          .total = Room(node.spec.total),
          .free = std::move(free),
          .open = node.takes_work()};
}

}  // namespace

Nodes::Nodes(std::vector<Node> stored) : table_(std::move(stored)) {
  for (const auto& [id, node] : table_.live()) {
    add_to_indexes(node);
    if (node.drain_deadline) deadlines_.emplace(*node.drain_deadline, id);
  }
}

void Nodes::add_to_indexes(const Node& node) {
  by_name_[node.spec.name] = node.id;
  index_.put(host_for(node, Room(node.spec.total)));
  firm_index_.put(index_.at(node.id));
  lasting_index_.put(index_.at(node.id));
  empty_index_.put(index_.at(node.id));
  if (!node.lost) capacity_ += node.spec.total;
  note_change(node.id);
}

void Nodes::note_change(NodeId id) {
  growth_.nodes.insert(id);
  growth_.lastingly.insert(id);
  ++version_;
}

void Nodes::update_open(const Node& node) {
  index_.set_open(node.id, node.takes_work());
  firm_index_.set_open(node.id, node.takes_work());
  lasting_index_.set_open(node.id, node.takes_work());
  empty_index_.set_open(node.id, node.takes_work());
  note_change(node.id);
}

void Nodes::book(const Resources& bundle, const Place& place, Hold hold) {
  index_.book(bundle, place);
  booked_ += bundle;
  if (hold != Hold::yielding) firm_index_.book(bundle, place);
  if (hold != Hold::lasting) return;
  lasting_index_.book(bundle, place);
  ++version_;
}

void Nodes::release(const Resources& bundle, const Place& place, Hold hold) {
  index_.release(bundle, place);
  booked_ -= bundle;
  if (hold == Hold::yielding) return;
  firm_index_.release(bundle, place);
  growth_.nodes.insert(place.node);
  growth_.has_gpus = growth_.has_gpus || !place.gpus.empty();
  if (hold != Hold::lasting) return;
  lasting_index_.release(bundle, place);
  note_change(place.node);
}

const Node* Nodes::named(const std::string& name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : &table_.at(found->second);
}

void Nodes::add(NodeId id, NodeSpec spec, Instant now) {
  add_to_indexes(table_.insert({.id = id, .spec = std::move(spec), .joined_at = now}));
}

std::optional<Room> Nodes::free_under(const Host& host, const NodeSpec& spec) const {
  Resources booked = host.total.amounts();
  booked -= host.free.amounts();
  booked.set(kGpu, {});
  Room room(spec.total);
  if (!room.fits(booked)) return std::nullopt;
  room.take(booked, {});

  const std::vector<Gpu>& old_gpus = table_.at(host.id).spec.gpus;
  for (int device = 0; device < std::ssize(old_gpus); ++device) {
    Amount used = kOne;
    used -= host.free.devices()[device];
    if (used.is_zero()) continue;
    if (device >= std::ssize(spec.gpus) || spec.gpus[device] != old_gpus[device]) {
      return std::nullopt;
    }
    Resources share;
    share.set(kGpu, used);
    room.take(share, {device});
  }
  return room;
}

bool Nodes::can_become(NodeId id, const NodeSpec& spec) const {
  return free_under(index_.at(id), spec).has_value();
}

void Nodes::become(NodeId id, NodeSpec spec) {
  if (table_.at(id).spec == spec) return;
  Room free = free_under(index_.at(id), spec).value();
  Room firmly_free = free_under(firm_index_.at(id), spec).value();
  Room free_at_last = free_under(lasting_index_.at(id), spec).value();
  Node& node = table_.edit(id);
  if (!node.lost) (capacity_ -= node.spec.total) += spec.total;
  node.spec = std::move(spec);
  index_.put(host_for(node, std::move(free)));
  firm_index_.put(host_for(node, std::move(firmly_free)));
  lasting_index_.put(host_for(node, std::move(free_at_last)));
  empty_index_.put(host_for(node, Room(node.spec.total)));
  note_change(id);
}

void Nodes::erase(NodeId id) {
  set_draining(id, false, std::nullopt);
  set_lost(id, true);
  by_name_.erase(table_.at(id).spec.name);
  index_.erase(id);
  firm_index_.erase(id);
  lasting_index_.erase(id);
  empty_index_.erase(id);
  table_.erase(id);
}

void Nodes::set_lost(NodeId id, bool lost) {
  Node& node = table_.edit(id);
  if (lost && !node.lost) capacity_ -= node.spec.total;
  if (!lost && node.lost) capacity_ += node.spec.total;
  node.lost = lost;
  update_open(node);
}

void Nodes::set_draining(NodeId id, bool draining, std::optional<Instant> deadline) {
  Node& node = table_.edit(id);
  if (node.drain_deadline) deadlines_.erase({*node.drain_deadline, id});
  if (deadline) deadlines_.emplace(*deadline, id);
  node.draining = draining;
  node.drain_deadline = deadline;
  update_open(node);
}

void Nodes::set_trouble(NodeId id, std::string trouble) {
  Node& node = table_.edit(id);
  node.trouble = std::move(trouble);
  update_open(node);
}

void Nodes::set_agent_user(NodeId id, const std::string& user) {
  if (table_.at(id).agent_user != user) table_.edit(id).agent_user = user;
}

std::optional<std::pair<Instant, NodeId>> Nodes::next_deadline() const {
  if (deadlines_.empty()) return std::nullopt;
  return *deadlines_.begin();
}

}  // namespace schedd
