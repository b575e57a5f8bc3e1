#include "model/messages.h"

#include <algorithm>

#include <fmt/core.h>

#include <limits>

#include "base/text.h"

namespace schedd {

std::string to_string(const RankKey& key) {
  const AttemptId& attempt = key.id.attempt;
  return fmt::format("{}.{}.{}.{}.{}", attempt.task.job.value, attempt.task.index, attempt.number,
                     key.id.rank, key.nonce);
}

std::optional<RankKey> parse_rank_key(std::string_view text) {
  std::vector<std::int64_t> numbers;
  for (const std::string_view part : split(text, '.')) {
    const auto number = to_integer(part);
    if (!number || *number < 0) return std::nullopt;
    numbers.push_back(*number);
  }
  constexpr int kMost = std::numeric_limits<int>::max();
  if (numbers.size() != 5 || numbers[2] > kMost || numbers[3] > kMost) return std::nullopt;
  const AttemptId attempt{{JobId{numbers[0]}, numbers[1]}, static_cast<int>(numbers[2])};
  return RankKey{{attempt, static_cast<int>(numbers[3])}, numbers[4]};
}

void shorten_environments(std::vector<Order>& orders) {
  Launch* later = nullptr;
  for (std::size_t i = orders.size(); i-- > 0;) {
    if (!orders[i].launch) continue;
    const Environment& env = orders[i].launch->env;
    const auto name = &Environment::value_type::first;
    if (later != nullptr && std::ranges::equal(env, later->env, {}, name, name)) {
      std::erase_if(later->env, [&](const auto& variable) {
        return env.at(variable.first) == variable.second;
      });
      later->env_is_partial = true;
    }
    later = &*orders[i].launch;
  }
}

void restore_environments(std::vector<Order>& orders) {
  const Launch* earlier = nullptr;
  for (Order& order : orders) {
    if (!order.launch) continue;
    if (std::exchange(order.launch->env_is_partial, false) && earlier != nullptr) {
      order.launch->env.insert(earlier->env.begin(), earlier->env.end());
    }
    earlier = &*order.launch;
  }
}

}  // namespace schedd
