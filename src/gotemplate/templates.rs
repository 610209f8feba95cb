//! The templates that can be called by name.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;

use super::syntax::{Block, Body, File, Node, Span};
use super::{Error, Frame, Str, parse};

pub(super) struct Template {
    pub name: Str,
    file_name: Option<Str>,
    file: Arc<File>,
    define: Option<usize>,
}

impl Template {
    fn of_file(name: &Str, file: Arc<File>) -> Self {
        Self { name: name.clone(), file_name: Some(name.clone()), file, define: None }
    }

    pub fn body(&self) -> &Body {
        self.define.map_or(&self.file.main, |index| &self.file.defines[index].1)
    }

    #[inline]
    pub fn nodes<'a>(&self, block: &'a Block) -> Result<&'a [Node], Box<Error>> {
        match block {
            Block::Parsed(nodes) => Ok(nodes),
            Block::Deferred(deferred) if let Some(nodes) = deferred.nodes.get() => Ok(nodes),
            Block::Deferred(deferred) => {
                let start = deferred.start as u32;
                deferred.parse(&self.file).map_err(|message| self.error(&(start..start), message))
            }
        }
    }

    pub fn source(&self, span: &Span) -> &[u8] {
        &self.file.source[span.start as usize..span.end as usize]
    }

    pub fn frame(&self, span: &Span) -> Frame {
        let span = span.start as usize..span.end as usize;
        Frame { file: self.file_name.clone(), source: self.file.source.clone(), span }
    }

    #[cold]
    pub fn error(&self, span: &Span, message: impl Into<String>) -> Box<Error> {
        Box::new(Error { message: message.into(), frames: vec![self.frame(span)] })
    }
}

/// Templates by name. Of two with one name, the one added later counts.
#[derive(Default)]
pub struct Templates {
    by_name: HashMap<Str, Rc<Template>>,
    /// Texts given to `tpl`, parsed once.
    inline: RefCell<HashMap<Str, Rc<Template>>>,
}

impl Templates {
    pub fn add(&mut self, name: &Str, file: &Arc<File>) {
        self.add_defines(Some(name), file);
        self.add_body(name, file);
    }

    /// Adds a file's own body, but not the templates that it defines.
    pub fn add_body(&mut self, name: &Str, file: &Arc<File>) {
        self.insert(Template::of_file(name, file.clone()));
    }

    pub(super) fn get(&self, name: &[u8]) -> Option<Rc<Template>> {
        self.by_name.get(name).cloned()
    }

    pub(super) fn inline(&self, text: Str) -> Result<Rc<Template>, Error> {
        if let Some(template) = self.inline.borrow().get(&text) {
            return Ok(template.clone());
        }
        let file = Arc::new(parse(text.clone(), &[])?);
        let template = Rc::new(Template { name: "tpl".into(), file_name: None, file, define: None });
        self.inline.borrow_mut().insert(text, template.clone());
        Ok(template)
    }

    /// What a text given to `tpl` defines, if anything.
    pub(super) fn defined_in(template: &Template) -> Option<Self> {
        if template.file.defines.is_empty() {
            return None;
        }
        let mut defines = Self::default();
        defines.add_defines(None, &template.file);
        Some(defines)
    }

    fn add_defines(&mut self, file_name: Option<&Str>, file: &Arc<File>) {
        for (index, (name, _)) in file.defines.iter().enumerate() {
            let (name, file_name) = (name.clone(), file_name.cloned());
            self.insert(Template { name, file_name, file: file.clone(), define: Some(index) });
        }
    }

    fn insert(&mut self, template: Template) {
        if !template.body().is_blank || !self.by_name.contains_key(&template.name) {
            self.by_name.insert(template.name.clone(), Rc::new(template));
        }
    }
}
