#include "base/os/windows/proxy.h"

#include <gtest/gtest.h>

namespace qwick::test {
namespace {

TEST(WindowsProxy, IsChosenByTheScheme) {
  EXPECT_EQ(choose_proxy({"proxy:8080"}, "https", "hub.test"), "proxy:8080");
  EXPECT_EQ(choose_proxy({"http=a:1;https=b:2 socks=c:3"}, "https", "hub.test"), "b:2");
  EXPECT_EQ(choose_proxy({"socks=c:3;ftp=a:1"}, "https", "hub.test"), "socks4://c:3");
  EXPECT_EQ(choose_proxy({"http=a:1"}, "https", "hub.test"), std::nullopt);
  EXPECT_EQ(choose_proxy({}, "https", "hub.test"), std::nullopt);
}

TEST(WindowsProxy, IsNotUsedForTheExceptions) {
  const ProxyLists lists = {"proxy:8080", "*.Corp.test; 10.*;<local>"};
  for (const char* host : {"hub.corp.test", "10.1.2.3", "mirror"})
    EXPECT_EQ(choose_proxy(lists, "http", host), std::nullopt) << host;
  for (const char* host : {"corp.test.example", "110.1.2.3"})
    EXPECT_EQ(choose_proxy(lists, "http", host), "proxy:8080") << host;
}

}  // namespace
}  // namespace qwick::test
