import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpusmill.curating.personal_data import masked

# The identity number is the example in its standard, GB 11643. The cards are test numbers.
IDENTITY, CARD, LONG_CARD = "11010519491231002X", "4111111111111111", "6222020000000000000"


@pytest.mark.parametrize(
    ("kind", "data"),
    [
        *(
            ("EMAIL", each)
            for each in ["li.na+x@mail.example.com.cn", "12345@qq.com", "ａｂ＠ｑｑ．ｃｏｍ"]
        ),
        *(
            ("PHONE", each)
            for each in ["13812345678", "138-1234-5678", "138 1234 5678", "1381 234 5678"]
        ),
        *(
            ("PHONE", each)
            for each in ["+86 13812345678", "+86-138-1234-5678", "（+86）19912345678"]
        ),
        *(
            ("PHONE", each)
            for each in ["008613812345678", "１３８１２３４５６７８", "138－1234－5678"]
        ),
        *(("ID", each) for each in [IDENTITY, IDENTITY.lower(), "110105 19491231 002X"]),
        *(("CARD", each) for each in [CARD, LONG_CARD, "4111-1111-1111-1111", "3782 822463 10005"]),
        ("CARD", "6222 0200 0000 0000 000"),
    ],
)
@pytest.mark.parametrize(
    "around", ["{}", "他的是{}。", "a: {}, b", "（{}）", "2024年5月1日 {}\n12"]
)
def test_personal_data_is_replaced_whole(kind, data, around):
    assert masked(around.format(data)) == around.format(f"[{kind}]")


@pytest.mark.parametrize(
    "text",
    [
        *[
            "订单号：13812345678",
            f"订单编号 {CARD}",
            "Order No. 13812345678",
            "手机订单号13812345678",
        ],
        *[
            "快递单号SF13812345678",
            "营收13812345678元",
            "¥13812345678",
            "13812345678.90",
            "0.13812345678",
        ],
        *[
            "ISBN 978-7-138-12345-6",
            "9787138123456",
            "版本 13.8.1234.5678",
            "react@18.2.0",
            "a@2x.png",
        ],
        *["110105194912310021", "4111111111111112", "12812345678", "138123456789", "1715000000000"],
        *["https://example.com/p/13812345678.html", "20240518-13812345678-001", "转发@小明.com"],
    ],
)
def test_other_numbers_stay(text):
    assert masked(text) == text


@pytest.mark.parametrize(
    ("text", "result"),
    [
        ("13812345678/13912345678,13712345678 13612345678", "[PHONE]/[PHONE],[PHONE] [PHONE]"),
        ("订单联系电话：13812345678万先生", "订单联系电话：[PHONE]万先生"),
        (f"身份证编号{IDENTITY}", "身份证编号[ID]"),
        ("Tel13812345678", "Tel[PHONE]"),
        ("张三-13812345678", "张三-[PHONE]"),
        ("1.13812345678@163.com", "[EMAIL]"),
        ("http://a.cn/?phone=13812345678&to=a%40b.com", "http://a.cn/?phone=[PHONE]&to=[EMAIL]"),
    ],
)
def test_what_stands_beside_a_number_decides(text, result):
    assert masked(text) == result


@given(st.text("0123456789", min_size=13, max_size=13))
def test_one_check_digit_in_ten_makes_a_card(digits):
    assert sum(masked(f"62{digits}{last}") == "[CARD]" for last in range(10)) == 1
