// What cannot be tried against a server on loopback: the addresses of Amazon's own.

#include <catch2/catch.hpp>

#include "s3/requests.h"
#include "s3/xml.h"

namespace schedd::test {
namespace {

std::string url_for(const std::string& object, const std::string& region = "eu-west-1",
                    const s3::Settings& settings = {}) {
  return url_of({.address = s3::Address::of(object)}, settings, region);
}

TEST_CASE("a bucket is in Amazon's host name only where its certificate covers that") {
  CHECK(url_for("s3://plain/a") == "https://plain.s3.eu-west-1.amazonaws.com/a");
  CHECK(url_for("s3://plain") == "https://plain.s3.eu-west-1.amazonaws.com/");
  CHECK(url_for("s3://with.dots/a") == "https://s3.eu-west-1.amazonaws.com/with.dots/a");
  CHECK(url_for("s3://Old_Style/a") == "https://s3.eu-west-1.amazonaws.com/Old_Style/a");
  CHECK(url_for("s3://plain/a", "cn-north-1") == "https://plain.s3.cn-north-1.amazonaws.com.cn/a");
  CHECK(url_for("s3://plain/a", "r", {.style = s3::Style::path}) ==
        "https://s3.r.amazonaws.com/plain/a");
  CHECK(url_for("s3://plain/a", "r", {.endpoint = "http://h:1/s3"}) == "http://h:1/s3/plain/a");
}

TEST_CASE("a key and a query are escaped once, in capitals, and the query is sorted") {
  s3::Request request{.address = {"b", "a b+é/../~%"}};
  request.query = {{"uploads", ""}, {"prefix", "a/b c"}};
  CHECK(url_of(request, {.endpoint = "http://h"}, "r") ==
        "http://h/b/a%20b%2B%C3%A9/../~%25?prefix=a%2Fb%20c&uploads=");
}

TEST_CASE("an answer may not define entities, or be deep") {
  CHECK(s3::Element::parse(" \n<?xml version='1.0'?><a><b>&lt;</b></a>").value().text_of("b") ==
        "<");
  CHECK(!s3::Element::parse("<!DOCTYPE a [<!ENTITY e 'x'>]><a>&e;</a>"));
  std::string deep;
  for (int level = 0; level < 100; ++level) deep.insert(0, "<a>").append("</a>");
  CHECK(!s3::Element::parse(deep));
}

}  // namespace
}  // namespace schedd::test
