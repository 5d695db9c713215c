# Model-labelled categories that colour the map of an English vocabulary. Capitalised forms match too.
countries: france germany italy spain russia china japan india canada brazil mexico egypt australia poland sweden greece portugal argentina
cities: paris berlin rome madrid moscow tokyo london vienna chicago boston amsterdam sydney toronto athens
animals: dog cat horse cow sheep pig wolf lion tiger elephant rabbit deer goat monkey whale
numbers: one two three four five six seven eight nine ten twelve twenty hundred thousand
royalty: king queen prince princess emperor empress duke monarch throne crown
family: father mother son daughter brother sister husband wife uncle aunt cousin grandfather
colours: red blue green yellow black white purple brown pink grey
months: january february april june july august september october november december
sports: football baseball basketball tennis hockey soccer rugby golf boxing volleyball
music: guitar piano violin drums flute trumpet jazz orchestra opera symphony
food: bread cheese meat rice butter soup sugar milk wine beer
science: physics chemistry biology mathematics astronomy geology psychology economics
computing: computer software hardware internet processor database compiler server
