// What S3 answers, and the files and URLs by which it is reached.

#include "fuzz.h"
#include "s3/address.h"
#include "s3/faults.h"
#include "s3/profiles.h"

namespace schedd::fuzz {
namespace {

void check_profiles(std::string_view input) {
  unless_refused([&] { return s3::parse_profiles("config", input); });
}

void check_address(std::string_view input) {
  const auto address =
      unless_refused([&] { return s3::Address::of("s3://" + std::string(input)); });
  require(!address || s3::Address::of(address->url()).key == address->key, "an address reads back");
}

void check_refusal_of_store(std::string_view input) {
  const s3::Settings settings{.credentials = s3::Credentials{"id", "top-secret", "", "somewhere"}};
  const auto fault = s3::fault_in({.status = 400, .body = std::string(input)}, "GET", "here");
  const std::string why = fault.value().explain("bucket", "here", settings);
  check_refusal(Error(fault->code(), why));
  require(!fault->region.empty() || why.find("top-secret") == std::string::npos,
          "no secret is repeated");
}

}  // namespace

std::vector<Target> store_targets() {
  const Target stores{
      "stores",
      {{check_profiles, {"[profile a]\nregion = r\ns3 =\n  addressing_style = path\n# note\n"}},
       {check_address, {"bucket/a b/c.txt"}},
       {check_refusal_of_store,
        {"<Error><Code>X</Code><Message>top-secret &amp;</Message><Region>r</Region></Error>"}}},
      {"\xFF\xFE", "\r\n", "<![CDATA[", "&#27;", "<!DOCTYPE ", "ExpiredToken", "NoSuchBucket"}};
  return {stores};
}

}  // namespace schedd::fuzz
