"""The configuration file, through rookery-controller --check."""

import json
import re

import pytest

from harness import ROOT

SECRET = "hunter2-hunter2"
POOL = {"url": "pool.example:3416", "coin": "grin", "password": SECRET}
MANUAL = (ROOT / "docs/configuration.md").read_text() + (ROOT / "docs/accounting.md").read_text()


@pytest.fixture
def check(programs, tmp_path):
    """check(content, status) gives what was printed, which never holds the secret."""
    def run(content, status):
        path = tmp_path / "farm.json"
        content = json.dumps(content) if isinstance(content, dict) else content
        if status == 0:  # or it would ask this machine's own controller
            content = re.sub('"state_dir": .*?,', "", content).replace("{", '{"state_dir": "s",', 1)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        before = path.read_bytes()
        done = programs.run("rookery-controller", "--config", path, "--check", status=status)
        shown, silent = (done.stderr, done.stdout) if status else (done.stdout, done.stderr)
        assert str(path) in shown and "hunter" not in shown and not silent
        assert path.read_bytes() == before
        return shown

    return run


@pytest.mark.parametrize("keys, cause", [
    ({"lisen": "x"}, 'unknown key "lisen"; did you mean "listen"?'),
    ({"Pools": []}, 'did you mean "pools"?'),
    ({"pools": None}, '"pools" must be a list'),
    ({"pools": POOL}, '"pools" must be a list'),
    ({"pools": ["pool.example:3416"]}, '"pools[0]" must be an object'),
    ({"pools": [POOL] * 65}, "1 to 64 pools"),
    ({"pools": [POOL, POOL]}, '"pools[1].name" is "pool.example:3416", like that of pools[0]'),
    ({"listen": 7420}, '"listen" has no port'),
    ({"listen": "farm.example:7420"}, '"listen" must have an IP address'),
    ({"http": "https://127.0.0.1:7421"}, '"http" must be HOST:PORT'),
    ({"http": "0.0.0.0:7421"}, 'set "http_token"'),
    ({"http": "127.0.0.1:1", "listen": "localhost:1"}, '"http" is the same as "listen"'),
    ({"http_token": SECRET}, '"http_token" must have 16 or more'),
    ({"state_dir": "~/rookery"}, '"state_dir" starts with ~'),
    ({"labels": ["a"]}, '"labels" must be an object'),
    ({"labels": {"a": [""]}}, '"labels.a" has an empty pattern'),
    ({"labels": {"hall": "a*"}, "pools": [{**POOL, "match": {"label": "hal"}}]},
     '"pools[0].match.label" is "hal", which "labels" does not define; did you mean "hall"?'),
    ({"webhook_url": f"ftp://127.0.0.1/{SECRET}"}, '"webhook_url", or the line of'),
    ({"webhook_url": f"127.0.0.1/{SECRET}"}, "must be an https:// or http:// URL"),
    ({"alerts": {"service": "slack"}}, '"alerts" must be a list'),
    ({"alerts": [{"service": "slak"}]}, '"alerts[0].service" is "slak"; did you mean "slack"?'),
    ({"alerts": [{"service": f"https://t.example/bot{SECRET}"}]}, 'service" is a URL; it must'),
    ({"alerts": [{"service": "telegram", "url": f"https://t.example/bot{SECRET}"}]},
     '"alerts[0].url", or the line of "url_file", must name the chat'),
    ({"alerts": [{"service": "ntfy", "url": "https://n.example"}]}, "must name the topic"),
    ({"alerts": [{"service": "slack", "url": "https://s.example", "conditions": ["rig_ofline"]}]},
     '"alerts[0].conditions" is "rig_ofline"; did you mean "rig_offline"?'),
    ({"alerts": [{"service": "slack", "url": "https://s.example", "owner": ""}]},
     '"alerts[0].owner" is empty'),
    ({"http_key_file": "key.pem"}, '"http_certificate_file" is missing'),
    ({"http_certificate_file": "/dev/null", "http_key_file": "/dev/null"}, "in PEM"),
    ({"ramp_rig_gpus_per_second": 0}, '"ramp_rig_gpus_per_second" is "0"'),
    ({"owners": {"ann": {}}}, '"owners" must be a list'),
    ({"owners": [{"name": "ann", "pools": "farm"}], "pools": [{**POOL, "name": "ann/a"}]},
     'the pool "ann/a" would pass for one of the owner "ann"'),
    ({"quarantine_after": 33}, '"quarantine_after" is "33"; it counts among a GPU\'s latest 32'),
    ({"partition": "3/2"}, '"partition" is "3/2"'),
    ({"partition": "2/2"}, '"partition" needs "peers"'),
    ({"peers": ["tcp://0.0.0.0:7420"]}, "at which that controller is reached"),
    ({"peers": ["http://a"]}, '"peers" has "http://a"'),
    ({"zone": "Europe/Berln"}, "check its spelling"),
    ({"pools": [{**POOL, "enabled": False}]}, "none that is enabled"),
    ({"schedule": [{"from": "17:00", "to": "20:00"}]}, '"schedule[0].pause" must say what'),
    ({"schedule": [{"pause": {"lable": "a"}, "days": "mon"}]}, 'did you mean "label"'),
    ({"schedule": [{"pause": {"label": "a"}, "days": "mon"}]}, "does not define"),
    ({"schedule": [{"pause": {}, "days": ["t"]}]}, '"schedule[0].days" has "t"'),
    ({"schedule": [{"pause": {}, "from": "17:00", "to": "25:00"}]}, '"schedule[0].to" must be'),
    ({"partition": "1/17"}, "M <= 16"),
    ({"failback_seconds": "1m"}, '"failback_seconds" is "1m"; it must be a number of seconds'),
    ({"failback_seconds": True}, "not true or false"),
    ({"keep_shares_days": 0}, '"keep_shares_days" is "0"; it must be a whole number from 1')])
def test_a_wrong_setting_is_refused_by_its_key(check, keys, cause):
    assert cause in check({"pools": [POOL], **keys}, 2)


@pytest.mark.parametrize("keys, cause", [
    ({"pass": SECRET}, 'pass"; did you mean "password"?'),
    ({"url": None}, 'url" is missing'),
    ({"url": "stratum+tcp://pool.example"}, 'url" has no port'),
    ({"url": "ftp://pool.example:21"}, 'url" has an unknown scheme'),
    ({"url": f"stratum+tcp://me:{SECRET}@pool.example:1"}, 'url" holds a login'),
    ({"coin": None}, 'coin" is missing'),
    ({"url": "https://node.example:1"}, 'url" must start with stratum+tcp://'),
    ({"coin": "decred", "protocol": "getwork"}, 'url" must start with https://'),
    ({"network": "simnat"}, 'network" is "simnat"; did you mean "simnet"?'),
    ({"max_connections": 1025}, 'max_connections" is "1025"; it must be a whole number from 1 to'),
    ({"suggest_difficulty": 0}, 'suggest_difficulty" is "0"; it must be a number above zero'),
    ({"extranonce_subscribe": "no"}, 'extranonce_subscribe" must be true or false'),
    ({"redirect_hosts": ["a.example:1"]}, 'redirect_hosts" must list hosts alone'),
    ({"coin": "denarius", "network": "testnet"}, 'network" does nothing with the protocol bitcoin'),
    ({"coin": "decred", "suggest_difficulty": 8}, 'suggest_difficulty" does nothing with'),
    ({"coin": "RVN", "ignore_difficulty": True}, 'ignore_difficulty" does nothing with'),
    ({"coin": "ETC", "protocol": "kawpow"},
     'protocol" must be one that carries etchash: eth-proxy, ethereum-stratum, eth-getwork'),
    ({"coin": "decred", "extranonce_subscribe": False}, 'extranonce_subscribe" does nothing with'),
    ({"redirect_hosts": ["a.example"]}, 'redirect_hosts" does nothing with the protocol grin'),
    ({"address": "WALLET"}, 'address" does nothing with the protocol grin'),
    ({"coin": None, "algorithm": "cn/half", "url": "http://a.example:1"}, 'address" is missing'),
    ({"coin": "grim"}, 'coin" is "grim"; did you mean "grin"?'),
    ({"algorithm": "cuckatoo31"}, 'algorithm" is cuckatoo31, but the coin grin'),
    ({"algorithm": "cukatoo32"}, 'algorithm" names an unknown algorithm'),
    ({"protocol": "smtp"}, 'protocol" is "smtp"; it must be one of kawpow, eth-proxy'),
    ({"user": "a\nb"}, 'user" must be one line'),
    ({"user": "{rig}.{RIG}"}, 'user" holds {rig} twice'),
    ({"user": "{rig}", "coin": "decred", "url": "https://a:1"}, 'user" holds {rig}, but a node'),
    ({"user": "{rig}", "max_connections": 1}, 'max_connections" is 1, which leaves none'),
    ({"name": "main (fee)"}, 'name" holds " (fee)"'),
    ({"user": 1.10}, 'user" must be text in double quotes'),
    ({"password_file": "farm.json"}, 'password_file" is given beside the secret'),
    ({"password": None, "password_file": "absent"}, 'password_file" is of no use'),
    ({"url": "ssl://pool.example:1", "ca_file": "absent"}, 'ca_file" is of no use'),
    ({"ca_file": "farm.json"}, 'ca_file" works only with a stratum+tls:// or https:// URL'),
    ({"url": "ssl://a:1", "pin": "AB:" * 31 + "CD"}, "pin\" looks like a certificate's"),
    ({"url": "ssl://a:1", "pin": "sha256//AAAA"}, 'pin" must be "sha256//" and the 44'),
    ({"url": "ssl://a:1", "pin": ["A" * 43 + "="] * 5}, 'pin" lists more than 4 keys'),
    ({"pin": "A" * 43 + "="}, 'pin" works only with a stratum+tls:// or https:// URL'),
    ({"proxy": f"http://me:{SECRET}@a:1"}, 'proxy" must be socks5://HOST:PORT'),
    ({"proxy": f"socks5://me:{SECRET}@a"}, 'proxy" has no port'),
    ({"proxy": f"socks5://me:{SECRET}%00@a:1"}, 'proxy" has a user or a password that SOCKS5'),
    ({"practice_difficulty": 2}, 'practice_difficulty" works only with a practice:// URL'),
    ({"match": "rig1"}, 'match" must be an object'),
    ({"match": {"modle": "x"}}, 'match.modle"; did you mean "model"?'),
    ({"match": {"rig": ["a", ["b"]]}}, 'match.rig" must be text in double quotes'),
    ({"match": {"vendor": "nvida"}}, 'match.vendor" is "nvida"; did you mean "nvidia"?'),
    ({"match": {"device": 0}}, 'match.device" is "0"; it must be a PCI address'),
    ({"match": {"label": "a"}}, 'match.label" is "a", which "labels" does not define'),
    ({"match": {"min_memory_gib": "8 GB"}}, 'match.min_memory_gib" is "8 GB"'),
    ({"job_timeout_seconds": 0}, 'job_timeout_seconds" is "0"')])
def test_a_wrong_pool_is_refused_by_its_place_and_key(check, keys, cause):
    assert f'"pools[1].{cause}' in check({"pools": [{**POOL, "name": "a"}, {**POOL, **keys}]}, 2)


@pytest.mark.parametrize("keys, cause", [
    ({"name": None}, 'name" is missing'),
    ({"name": "ann"}, 'name" is "ann", like that of owners[0]'),
    ({"fee": 5}, 'fee"; did you mean "fee_percent"?'),
    ({"fee_percent": 100}, 'fee_percent" is "100"; it must be a number from 0 to 99'),
    ({"fee_percent": "2,5"}, 'fee_percent" is "2,5"'),
    ({"fee_percent": "1 5"}, 'fee_percent" is "1 5"'),
    ({"fee_percent": 5, "pools": [{**POOL, "coin": "mwc"}]},
     'fee_percent" cannot be mined: pool bob/pool.example:3416 uses cuckatoo31'),
    ({"when_pools_down": "host"}, 'when_pools_down" is "host"; it must be one of idle, farm'),
    ({"pools": None}, 'pools" is missing'),
    ({"pools": "farm", "fee_percent": 5}, 'pools" is "farm", so there is nothing for'),
    ({"pools": [{**POOL, "pass": SECRET}]}, 'pools[0].pass"; did you mean "password"?'),
    ({"pools": [POOL, POOL]}, 'pools[1].name" is "bob/pool.example:3416", like that of pools[0]'),
    ({"name": "b" * 64, "pools": [{**POOL, "name": "p" * 63}]}, 'pools[0].name" and its owner')])
def test_a_wrong_owner_is_refused_by_its_place_and_key(check, keys, cause):
    owners = [{"name": "ann", "pools": [POOL]}, {"name": "bob", "pools": [POOL], **keys}]
    assert f'"owners[1].{cause}' in check({"pools": [POOL], "owners": owners}, 2)


def test_a_quarantine_may_ask_for_every_solution_that_is_remembered(check):
    check({"pools": [POOL], "quarantine_after": 32}, 0)


def test_owners_do_not_share_the_farms_limit_on_pools(check):
    pools = [{"url": f"a:{port}", "coin": "grin"} for port in range(1, 64)]
    owners = [{"name": f"o{n}", "pools": "farm"} for n in range(1024)]
    for owner in owners[-65:]:
        owner.update(fee_percent="2.5 %", pools=pools)
    assert "o1023/a:63" in check({"pools": [POOL], "owners": owners}, 0)
    assert '"owners[1023].pools" passes the limit of 4096 pools in all' in check(
        {"pools": [POOL, {**POOL, "name": "more"}], "owners": owners}, 2)


@pytest.mark.parametrize("content, cause", [
    ("", "line 1: the file must be a JSON object"),
    ("[]", "the file must be a JSON object"),
    ('{\n"pools": [],\n"pools": []}', 'line 3: the key "pools" is repeated'),
    (f'{{/* a\r\nb */\r\n"password": "{SECRET}" "user": 1}}', "line 3: a comma or } is missing"),
    (f'{{\n"password": {SECRET}}}', "line 2: this is not a JSON value"),
    (f'{{\n"password": "{SECRET}\n}}', "a closing double quote is missing"),
    ("{\n“pools”: []}", "line 2: a key in straight double quotes"),
    ('{"state_dir": "C:\\Users"}', "a backslash in text must be doubled"),
    ('{"state_dir": "a\\u0000"}', "line 1: text may not hold the character"),
    ("{\n/* never closed }", "line 2: this comment is never closed"),
    ('{"name": "Zürich"}'.encode("latin-1"), "save the file as UTF-8"),
    ("{}".encode("utf-16"), "save the file as UTF-8"),
    pytest.param(" " * 2**20 + "{}", "larger than", id="huge"),
    pytest.param("[" * 100000, "line 1: maximum parsing depth", id="deep")])
def test_a_syntax_error_is_refused_by_its_line(check, content, cause):
    assert cause in check(content, 2)


def test_a_missing_file_is_named(programs, tmp_path):
    path = tmp_path / "absent.json"
    assert f"{path}: No such file" in programs.run(
        "rookery-controller", "--config", path, status=2).stderr


def test_the_manuals_examples_are_valid_also_as_windows_saves_them(check):
    examples = re.findall(r"```jsonc\n(.*?)```", MANUAL, re.DOTALL)
    assert examples
    for example in examples:
        assert check("\ufeff" + example.replace("\n", "\r\n"), 0) == check(example, 0)


@pytest.mark.parametrize("content", [
    {"qqqqqqqq": 1}, {"pools": [{"qqqqqqqq": 1}]}, {"pools": [{**POOL, "match": {"qqqqqqqq": 1}}]},
    {"pools": [POOL], "owners": [{"qqqqqqqq": 1}]}])
def test_the_manual_has_every_key(check, content):
    keys = check(content, 2).strip().partition("the keys here are ")[2].split(", ")
    assert [key for key in keys if f"`{key}`" not in MANUAL] == []
