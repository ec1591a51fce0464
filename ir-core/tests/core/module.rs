//! Names, aliases and data in a module.

use ir_core::{AliasClass, Data, DataAddress, Definition, Module};

#[test]
fn a_local_symbol_gives_up_its_name() {
    let mut module = Module::default();
    let locals = [module.declare_local("x"), module.declare_local("x")];
    let global = module.declare("x");
    assert_eq!((module.find("x"), module.declare("x")), (Some(global), global));
    for local in locals {
        assert_ne!(local, global);
        assert_eq!(module.find(module[local].name()), Some(local));
    }
}

#[test]
fn aliases_cannot_form_a_cycle() {
    let mut module = Module::default();
    let [a, b, c] = ["a", "b", "c"].map(|name| module.declare(name));
    module.define(a, Definition::Alias(b)).unwrap();
    module.define(b, Definition::Alias(c)).unwrap();
    assert_eq!(module.resolve(a), c);
    assert_eq!(module.define(c, Definition::Alias(a)).unwrap_err().to_string(), "`c`: an alias leads to itself");
}

#[test]
fn a_pointer_must_fit_in_its_object() {
    let mut module = Module::default();
    let target = module.declare("table");
    let addresses = vec![DataAddress { offset: 6, target, addend: 0 }];
    let data = Data { size: 8, align: 8, is_writable: true, bytes: Vec::new(), addresses };
    let error = module.define(target, Definition::Data(data)).unwrap_err();
    assert_eq!(error.to_string(), "`table`: the initializer is larger than the object");
}

#[test]
fn classes_overlap_only_along_a_branch_of_the_tree() {
    let mut module = Module::default();
    let (int, float) = (module.alias_class(AliasClass::ANY), module.alias_class(AliasClass::ANY));
    let field = module.alias_class(int);
    assert!(module.may_alias(int, field) && module.may_alias(field, AliasClass::ANY) && module.may_alias(int, int));
    assert!(!module.may_alias(int, float) && !module.may_alias(field, float));
}
