from methods.neural.vocabulary import Vocabulary


def test_reports_are_cut_as_r2gen_cuts_them():
    vocabulary = Vocabulary.of_words(["b a a", "b c"], min_count=2)
    table, lengths = vocabulary.encode(["a c", "a b a b"], 5)
    assert table.tolist() == [[0, 2, 1, 0, 0], [0, 2, 3, 2, 3]]
    assert lengths.tolist() == [4, 5]
    assert vocabulary.decode([2, 1, 3]) == "a <unk> b"
