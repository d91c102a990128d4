// SPDX-License-Identifier: BSD-2-Clause
/* curl and openssl are the clients. */
#include <sched.h>

#include "http_fixture.h"
#include "support/random.h"
#include "web/http_address.h"

TestSuite(http_access, .init = set_up, .fini = clean_up, .timeout = 120);

static void expect_refusal(const char *words)
{
	*said = '\0';
	cr_expect_eq(http_check(&options), STATUS_USAGE, "%s", words);
	cr_expect(strstr(said, words), "no '%s' in: %s", words, said);
}

Test(http_access, addresses)
{
	static const char *const good[][2] = {{"0", "//127.0.0.1:"},
					      {" :0 ", "//127.0.0.1:"},
					      {"LocalHost:0", "//127.0.0.1:"},
					      {"127.0.0.2:0", "//127.0.0.2:"},
					      {"[::1]:0", "//[::1]:"}};
	static const char *const bad[][2] = {
		{"", "ADDRESS:PORT"}, {"127.0.0.1", "ADDRESS:PORT"}, {"::1:80", "[::1]:9877"},
		{":65536", "65535"},  {"a.example:1", "not an IP"},  {"[:1", "not an IP"}};

	for (size_t i = 0; i < COUNT(bad); i++) {
		options.listen = bad[i][0];
		expect_refusal(bad[i][1]);
	}
	for (size_t i = 0; i < COUNT(good); i++) {
		options.listen = good[i][0];
		apply();
		cr_expect(strstr(http_url(http), good[i][1]));
		cr_expect_str_eq(curl("", ""), "hello 200");
		cr_expect_str_eq(said, "");
	}
}

Test(http_access, parsed_addresses_read_back)
{
	uint64_t seed = 1;
	int parsed = 0;

	for (int trial = 0; trial < 20000; trial++) {
		static const char *const parts[] = {"[",       "]",   ":",   "::", "1",
						    "1.2.3.4", "[::", "]:9", " "};
		char text[64] = "", *end = text;
		union http_address first, second;

		for (uint64_t n = random_next(&seed) % 6; n; n--)
			end = stpcpy(end, parts[random_next(&seed) % COUNT(parts)]);
		if (http_address_parse(text, &first))
			continue;
		parsed++;
		http_address_format(&first, text);
		cr_assert(!http_address_parse(text, &second) &&
			  http_address_equal(&first, &second));
	}
	cr_expect_gt(parsed, 100);
}

Test(http_access, allowed_hosts)
{
	const char *names[] = {"Node.Example"};

	options.access = (struct http_access){.hosts = names, .host_count = 1};
	apply();
	cr_expect_str_eq(curl("-H 'Host: node.example.:1'", ""), "hello 200");
	cr_expect(strstr(curl("-H 'Host: node.example.org'", ""), "--allow-host"));
	cr_expect(strstr(curl("-H 'Host: 192.0.2.1'", ""), " 403"));
	names[0] = "http://node/";
	expect_refusal("one name");
}

Test(http_access, only_an_open_route_needs_no_host)
{
	use_token("secret");
	apply();
	cr_expect_str_eq(curl("-0 -H Host:", "health"), "own context 503");
	cr_expect(strstr(curl("-0 -H Host: --oauth2-bearer secret", ""), " 403"));
	cr_expect(strstr(curl("-0 -H 'Host: a.example'", "health"), " 403"));
	cr_expect(strstr(curl("-H Host:", "health"), " 40"), "HTTP/1.1 must name a host");
}

Test(http_access, beyond_loopback)
{
	if (unshare(CLONE_NEWNET | CLONE_NEWUTS))
		cr_skip_test("a network namespace needs root");
	free(tool_run(
		"PATH=$PATH:/usr/sbin; ip link set lo up && ip address add 192.0.2.1/32 dev lo"));
	cr_assert_eq(sethostname("node7", 5), 0);
	options.listen = "9877";
	apply();
	cr_expect(strstr(curl("-H 'Host: node7'", ""), " 403"));
	options.listen = "192.0.2.9:9877";
	cr_expect_eq(http_reload(http, &options), STATUS_FAILED);
	cr_expect(strstr(said, "an address of this machine"));
	options.listen = "[::]:9877";
	apply();
	cr_expect(strstr(said, "add --token-file"));
	cr_expect_str_eq(client("curl -qs --noproxy '*' http://192.0.2.1:9877/"), "hello");
	options.listen = "192.0.2.1:9877";
	apply();
	cr_expect_str_eq(curl("-H 'Host: node7'", ""), "hello 200");
	cr_expect_str_eq(curl("-H 'Host: [2001:db8::1]:1'", ""), "hello 200");
	cr_expect(strstr(curl("-H 'Host: node8'", ""), " 403"));
	use_token("secret");
	apply();
	cr_expect(strstr(said, "unencrypted"));
	use_certificate("a");
	apply();
	cr_expect_str_eq(said, "");
}

Test(http_access, token)
{
	static const char *const wrong[] = {"",
					    "-u secret:",
					    "-u a:secre",
					    "--oauth2-bearer secrets",
					    "-H 'Authorization: Bearer'",
					    "-H 'Authorization: Basic ='"};

	use_token("\xef\xbb\xbf secret \r\n\r\n");
	apply();
	cr_expect_str_eq(curl("--oauth2-bearer secret", ""), "hello 200");
	cr_expect_str_eq(curl("--anyauth -u anyone:secret", ""), "hello 200");
	for (size_t i = 0; i < COUNT(wrong); i++)
		cr_expect(strstr(curl(wrong[i], ""), " 401"), "%s", wrong[i]);
	cr_expect(strstr(curl("-i", ""), "WWW-Authenticate: Bearer"));
	cr_expect_eq(writes, 2);
	cr_expect_str_eq(curl("", "health"), "own context 503");
	cr_expect(strstr(curl("-I", "health"), " 202"));
	use_token(" \r\n");
	expect_refusal("is empty");
	use_token("two\nlines");
	expect_refusal("one word");
	options.access.token_file = ".";
	expect_refusal("regular file");
	options.access.token_file = "absent";
	expect_refusal("absent: No such file");
}

Test(http_access, tls_versions_and_files)
{
	static const char *const bad[][3] = {{"a.crt", NULL, "both"},
					     {"a.key", "a.crt", "a.key holds no certificate"},
					     {"a.crt", "a.crt", "no private key"},
					     {"a.crt", "b.key", "does not belong"},
					     {"a.crt", "locked", "password"},
					     {"a.crt", "cut", "damaged"}};
	static const char hello[] = "openssl s_client -connect 127.0.0.1:%u -cipher "
				    "ALL:@SECLEVEL=0 -tls1_%d </dev/null >/dev/null 2>&1; echo $?";

	use_certificate("b");
	use_certificate("a");
	free(tool_run("sed 2d a.key >cut; openssl pkey -in a.key -aes128 -passout pass:word -out "
		      "locked; sed -i '1s/^/\\xef\\xbb\\xbf/; s/$/\\r/' a.key"));
	apply();
	cr_expect_str_eq(curl("--cacert a.crt", ""), "hello 200");
	for (int minor = 1; minor <= 3; minor++)
		cr_expect_str_eq(client(hello, port(), minor), minor == 1 ? "1\n" : "0\n");
	for (size_t i = 0; i < COUNT(bad); i++) {
		options.access = (struct http_access){.tls_cert = bad[i][0], .tls_key = bad[i][1]};
		expect_refusal(bad[i][2]);
	}
}

Test(http_access, reload_is_all_or_nothing)
{
	struct http_server *other;
	char taken[32];
	int plain, fd;

	cr_assert_eq(http_open(&other, &options), 0);
	cr_assert_eq(sscanf(http_url(other), "http://%31[^/]", taken), 1);
	apply();
	fd = http_fd(http);
	plain = send_text(GET("/"));
	settle();
	use_certificate("a");
	use_token("old");
	apply();
	cr_expect(has_ended(plain));
	use_certificate("b");
	use_token("new");
	options.listen = taken;
	cr_expect_eq(http_reload(http, &options), STATUS_FAILED);
	cr_expect_str_eq(curl("--cacert a.crt -u :old", ""), "hello 200");
	send_text(""); /* outlasts its certificate */
	settle();
	options.listen = NULL;
	apply();
	cr_expect_str_eq(curl("--cacert b.crt -u :new", ""), "hello 200");
	cr_expect(strstr(curl("--cacert b.crt -u :old", ""), " 401"));
	cr_expect_eq(http_fd(http), fd);
	http_close(other);
}

Test(http_access, gzip)
{
	apply();
	cr_expect_str_eq(client("curl -qs --noproxy '*' -H 'Accept-Encoding: br, GZIP;q=0.5' "
				"%slarge | gzip -d | wc -c",
				http_url(http)),
			 "16777216\n");
	cr_expect(strstr(curl("--compressed -D- -o /dev/null", "large"), "Content-Encoding: gzip"));
	cr_expect(
		strstr(curl("-I -H 'Accept-Encoding: gzip; q=0.0'", "large"), "Length: 16777216"));
	cr_expect_str_eq(curl("-H 'Accept-Encoding: gzip'", ""), "hello 200");
}
