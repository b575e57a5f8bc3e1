#include "placement/matching.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "placement/sieve.h"

namespace schedd {
namespace {

/// Bipartite matching by augmenting paths. Equal bundles are one kind and share their progress,
/// so a gang of a few kinds costs about one pass over the hosts.
class Matching {
 public:
  Matching(const std::vector<Resources>& bundles, const std::vector<const Host*>& hosts)
      : bundles_(bundles), hosts_(hosts), sieve_(bundles, hosts), holder_(hosts.size(), kNobody) {}

  std::vector<const Host*> solve() {
    for (const Resources& bundle : bundles_) {
      const auto [at, is_new] = kinds_.try_emplace(bundle);
      if (is_new) at->second.size = sieve_.size_of(bundle);
      kind_of_.push_back(&at->second);
    }
    for (const std::size_t bundle : largest_first()) {
      // After a failure the marks stay: what led nowhere still does.
      if (seat(bundle)) ++round_;
    }

    std::vector<const Host*> result(bundles_.size());
    for (const std::size_t host : taken_) result[holder_[host]] = hosts_[host];
    return result;
  }

 private:
  static constexpr std::size_t kNobody = static_cast<std::size_t>(-1);

  struct Kind {
    Sieve::Size size;
    /// No free host before this one fits the kind; a host that is taken stays taken.
    std::size_t next_host = 0;
    int visited_in_round = 0;
  };

  /// So that few have to be moved for a later one.
  std::vector<std::size_t> largest_first() const {
    std::vector<std::size_t> order(bundles_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, [this](std::size_t a, std::size_t b) {
      return kind_of_[a]->size > kind_of_[b]->size;
    });
    return order;
  }

  bool seat(std::size_t bundle) {
    Kind& kind = *kind_of_[bundle];
    kind.visited_in_round = round_;
    const auto fits = [&](std::size_t host) { return hosts_[host]->free.fits(bundles_[bundle]); };

    for (std::size_t& host = kind.next_host; (host = sieve_.next(kind.size, host)) < hosts_.size();
         ++host) {
      if (holder_[host] != kNobody || !fits(host)) continue;
      holder_[host] = bundle;
      taken_.push_back(host);
      return true;
    }
    // The list grows only on the way to returning true.
    for (const std::size_t host : taken_) {
      const std::size_t other = holder_[host];
      if (kind_of_[other]->visited_in_round == round_ || !sieve_.may_fit(kind.size, host)) continue;
      if (fits(host) && seat(other)) {
        holder_[host] = bundle;
        return true;
      }
    }
    return false;
  }

  const std::vector<Resources>& bundles_;
  const std::vector<const Host*>& hosts_;
  Sieve sieve_;
  std::vector<std::size_t> holder_;
  std::vector<std::size_t> taken_;
  std::map<Resources, Kind> kinds_;
  std::vector<Kind*> kind_of_;
  int round_ = 1;
};

}  // namespace

std::vector<const Host*> match_one_per_host(const std::vector<Resources>& bundles,
                                            const std::vector<const Host*>& hosts) {
  return Matching(bundles, hosts).solve();
}

}  // namespace schedd
