#pragma once

#include <map>
#include <set>
#include <utility>
#include <vector>

namespace schedd {

/// What a commit must write for one table.
template <typename Record>
struct TableChanges {
  std::vector<Record> written;
  std::vector<decltype(Record::id)> erased;
};

/// Durable records by id. Every way to change one marks it dirty, so the next commit writes it.
template <typename Record>
class Table {
 public:
  using Key = decltype(Record::id);

  /// Takes records that are already stored.
  explicit Table(std::vector<Record> stored = {}) {
    for (Record& record : stored) {
      const Key id = record.id;
      live_.emplace(id, std::move(record));
    }
  }

  const std::map<Key, Record>& live() const { return live_; }
  /// Since the last take_changes().
  const std::map<Key, Record>& archived() const { return archived_; }
  const Record& at(const Key& id) const { return live_.at(id); }

  const Record* find(const Key& id) const {
    const auto found = live_.find(id);
    return found == live_.end() ? nullptr : &found->second;
  }

  /// Also finds a record that was archived since the last take_changes().
  const Record* find_recent(const Key& id) const {
    const auto found = archived_.find(id);
    return found == archived_.end() ? find(id) : &found->second;
  }

  Record& insert(Record record) {
    const Key id = record.id;
    dirty_.insert(id);
    return live_.emplace(id, std::move(record)).first->second;
  }

  Record& edit(const Key& id) {
    dirty_.insert(id);
    return live_.at(id);
  }

  /// For a change that is likely to be undone before the next commit, which then writes nothing.
  Record& edit_for_now(const Key& id) {
    if (!dirty_.contains(id)) stored_.emplace(id, live_.at(id));
    return edit(id);
  }

  /// Removes the record from memory and from the store.
  void erase(Key id) {
    dirty_.insert(id);
    live_.erase(id);
  }

  /// Removes the record from memory; the store keeps it, as last edited, for history.
  /// References to it stay valid until the next take_changes().
  void archive(Key id) { archived_.insert(live_.extract(id)); }

  /// Takes back a record that was archived, without writing it again.
  void restore(Record record) {
    const Key id = record.id;
    archived_.erase(id);
    live_.emplace(id, std::move(record));
  }

  bool dirty() const { return !dirty_.empty(); }
  /// How many records the next commit will write or erase.
  std::size_t changed() const { return dirty_.size(); }

  TableChanges<Record> take_changes() {
    TableChanges<Record> changes;
    changes.written.reserve(dirty_.size());
    for (const Key& id : dirty_) {
      if (const auto archived = archived_.find(id); archived != archived_.end()) {
        changes.written.push_back(std::move(archived->second));
      } else if (const Record* record = find(id)) {
        const auto stored = stored_.find(id);
        if (stored == stored_.end() || stored->second != *record)
          changes.written.push_back(*record);
      } else {
        changes.erased.push_back(id);
      }
    }
    dirty_.clear();
    archived_.clear();
    stored_.clear();
    return changes;
  }

 private:
  std::map<Key, Record> live_;
  std::map<Key, Record> archived_;
  /// What the store has for those that were edited for now.
  std::map<Key, Record> stored_;
  std::set<Key> dirty_;
};

}  // namespace schedd
